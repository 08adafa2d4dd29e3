use std::process::ExitCode;

fn main() -> ExitCode {
    gitops_operator::plugin::main()
}
