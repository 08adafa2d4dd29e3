//! Who can log in, and what each may do. The operator's gauges and the plugin's commands are views of this.
//!
//! A *subject* is an IAM principal, or a name that a binding has. [`logins`] says what a principal becomes, from
//! aws-auth and access entries. The [`Inventory`] adds the rights of that, and of every other subject.

mod difference;
mod escalation;
mod login;
mod rights;
mod subjects;
mod ways;

pub use difference::{Change, Delta, changes};
pub use escalation::{Level, Route, Standing, Surroundings};
pub use login::{Association, Login, Origin, Store, Unknown, logins, of_lines, of_lost};
pub use rights::{Answer, Rights};
pub use subjects::{Inventory, Subject};
