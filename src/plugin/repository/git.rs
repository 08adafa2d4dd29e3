//! What we ask of Git. Nothing here writes to the repository, its index or its work tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;

use super::{Failure, program};

fn git(work_tree: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(work_tree).args(["-c", "core.fsmonitor=false", "-c", "core.splitIndex=false"]);
    command.args(["-c", "core.sparseCheckout=false", "-c", "core.hooksPath=/dev/null"]);
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_LFS_SKIP_SMUDGE", "1");
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>, String> {
    program::output("git", command).map_err(Failure::message)
}

/// The commit that `name` stands for, and when that was made.
pub fn resolve(work_tree: &Path, name: &str) -> Result<(String, Timestamp), String> {
    let mut command = git(work_tree);
    command.args(["log", "--max-count=1", "--no-show-signature", "--format=%H %cI", "--end-of-options"]);
    let unknown = || format!("Git has no commit {name:?} here: fetch it, or check its spelling");
    let line = match program::output("git", command.arg(format!("{name}^{{commit}}")).arg("--")) {
        Err(Failure::Input(cause)) => return Err(format!("{}. {cause}", unknown())),
        result => result.map_err(Failure::message)?,
    };
    let line = String::from_utf8_lossy(&line);
    let (commit, time) = line.trim().split_once(' ').filter(|_| !name.contains("..")).ok_or_else(unknown)?;
    Ok((commit.into(), time.parse().map_err(|_| unknown())?))
}

/// Writes a commit's files below `folder`, through an index of its own. Gives their canonical root.
pub fn check_out(work_tree: &Path, commit: &str, folder: &Path) -> Result<PathBuf, String> {
    let (index, root) = (folder.join("index"), folder.join("files"));
    let root = std::fs::create_dir(&root).and_then(|()| root.canonicalize());
    let root = root.map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    output(git(work_tree).env("GIT_INDEX_FILE", &index).args(["read-tree", commit]))?;
    output(
        git(work_tree).env("GIT_INDEX_FILE", &index).args(["checkout-index", "--all", "--prefix"]).arg(root.join("")),
    )?;
    Ok(root)
}

/// Those that are committed or could be, from the root.
pub fn own_files(work_tree: &Path) -> Result<Vec<PathBuf>, String> {
    let list = output(git(work_tree).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]))?;
    Ok(list
        .split(|byte| *byte == 0)
        .filter(|path| !path.is_empty())
        .map(|path| OsStr::from_bytes(path).into())
        .collect())
}

/// In a commit, or else in the index.
pub fn submodules(work_tree: &Path, commit: Option<&str>) -> Result<Vec<(PathBuf, String)>, String> {
    let arguments = commit.map_or(vec!["ls-files", "--stage", "-z"], |commit| vec!["ls-tree", "-r", "-z", commit]);
    let list = output(git(work_tree).args(arguments))?;
    let submodule = |line: &str| {
        let (about, path) = line.strip_prefix("160000 ")?.split_once('\t')?;
        Some((path.into(), about.trim_start_matches("commit ").split(' ').next()?.into()))
    };
    Ok(String::from_utf8_lossy(&list).split('\0').filter_map(submodule).collect())
}

pub fn remotes(work_tree: &Path) -> Result<Vec<String>, String> {
    let list = output(git(work_tree).args(["remote", "--verbose"]))?;
    Ok(String::from_utf8_lossy(&list)
        .lines()
        .filter_map(|line| line.split_whitespace().nth(1))
        .map(String::from)
        .collect())
}

/// Whether two URLs differ only in their protocol, user, port, letter case or ending.
pub fn is_same_repository(one: &str, other: &str) -> bool {
    host_and_path(one) == host_and_path(other)
}

fn host_and_path(url: &str) -> (String, String) {
    let url = url.trim().to_lowercase();
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(':'),
    }
    .unwrap_or(("", &url));
    let host = authority.rsplit('@').next().and_then(|rest| rest.split(':').next()).unwrap_or_default();
    (host.into(), path.trim_matches('/').trim_end_matches(".git").into())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("git@git.example:Team/repo.git", true)]
    #[case("ssh://git@git.example:22/team/repo", true)]
    #[case("https://token:x@git.example/team/repo.git/", true)]
    #[case("https://git.example/team/repo-2", false)]
    #[case("https://other.example/team/repo", false)]
    fn a_repository_has_many_urls(#[case] url: &str, #[case] is_same: bool) {
        assert_eq!(is_same_repository("https://git.example/team/repo", url), is_same);
    }
}
