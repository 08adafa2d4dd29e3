//! The reader against what the authenticator was seen to do, and the editor against the reader.

use proptest::prelude::*;
use rstest::rstest;

use super::list::Unparsable;
use super::{Edit, Key, List, NewLine, edit};
use crate::access::Grant;

fn parse(text: &str) -> Result<List, Unparsable> {
    List::parse(Key::Roles, text)
}

fn arns(list: &List) -> Vec<&str> {
    list.lines().map(|(_, line)| &*line.arn).collect()
}

#[rstest]
#[case("- {rolearn: a, username: no, groups: [on, 'on', 0x1f, 1_000, 1e3, 1.2.3]}", "", &["", "on", "1.2.3"])]
#[case("- {rolearn: a, username: x, username: z, groups: g}", "z", &[])]
#[case("- {rOlEaRn: a, UsErNaMe: !!str 12, group: [g]}", "12", &[])]
#[case("- rolearn: a\n  username: dev:{{SessionName}}\n  groups:\n    - a\n     - b", "dev:{{SessionName}}", &["a - b"])]
#[case("- {rolearn: a, username: ~, Username: u, Groups: [g, h], groups: [1]}", "u", &["g"])]
#[case("- {rolearn: a, username: .inf, username: !!binary /w==}", "\u{fffd}", &[])]
#[case("- {<<: [{rolearn: a, username: u}, {username: v, groups: [g]}]}", "u", &["g"])]
fn values_are_read_as_the_authenticator_reads_them(
    #[case] text: &str,
    #[case] username: &str,
    #[case] groups: &[&str],
) {
    let list = parse(text).unwrap();
    let lines: Vec<_> = list.lines().map(|(_, line)| (&*line.arn, &line.grant)).collect();
    assert_eq!(lines, [("a", &Grant::new(username, groups.iter().copied()))]);
}

#[rstest]
#[case("- rolearn: a\n\t\n- rolearn: b\n", 2, "a tab")]
#[case("- rolearn: a\r\n- rolearn: \"b\r\n", 2, "a quote is not closed")]
#[case("[\n{\"rolearn\": \"role\\/admin\"}]", 2, "\\/ is not a known escape")]
#[case("- rolearn: a\n  username: {{SessionName}}\n", 2, "needs quotes")]
#[case("- rolearn: a\n\n  weight: .inf\n", 3, ".inf")]
#[case("# list\nrolearn: a\n", 2, "expected a list")]
#[case("- &a [*a]\n", 1, "contains itself")]
#[case("- rolearn: a\n# \u{1b}\n", 2, "U+001B")]
fn a_lost_key_names_its_line(#[case] text: &str, #[case] line: usize, #[case] cause: &str) {
    let error = parse(text).unwrap_err();
    assert!(error.loses_the_key && error.line == line && error.cause.contains(cause), "{error:?}");
}

#[test]
fn a_control_character_after_the_list_counts_only_in_a_block_that_go_reads() {
    let text = |padding: usize| format!("- rolearn: a\n---\n{}\u{1}", "x".repeat(padding));
    assert!(parse(&text(400)).unwrap_err().loses_the_key);
    assert_eq!(arns(&parse(&text(600)).unwrap()), ["a"]);
}

#[test]
fn aliases_that_go_refuses_lose_the_key() {
    let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(9));
    let error = parse(&format!("- &a0 x\n{}", (0..30).map(level).collect::<String>())).unwrap_err();
    assert!(error.loses_the_key && error.cause.contains("aliases make up more than the limit of 99%"), "{error:?}");
}

#[rstest]
#[case::long_aliases(format!("- &a {}\n- [{}]", "x".repeat(100_000), "*a,".repeat(50)), "aliases expand to more than 2 MiB")]
#[case::tiny_values(format!("- [{}]", "[a],".repeat(200_000)), "more than 40000 values")]
#[case::anchors((0..30_000).map(|n| format!("- &a{n} x\n")).collect(), "more than 40000 values")]
#[case::items("-\n".repeat(500_000), "more than 25000 entries")]
#[case::brackets(format!("{}{}", "[".repeat(5000), "]".repeat(5000)), "more than 100 deep")]
#[case::dashes("- ".repeat(5000), "more than 100 deep")]
#[case::depth_through_aliases(
    (0..120).fold("- &a0 x\n".into(), |text, n| format!("{text}- &a{} [*a{n}]\n", n + 1)),
    "more than 100 deep"
)]
#[case::second_byte_order_mark("\u{feff}\u{feff}- rolearn: a\n".into(), "byte order mark")]
fn our_own_limits_are_named_and_claim_no_lockout(#[case] text: String, #[case] cause: &str) {
    let error = parse(&text).unwrap_err();
    assert!(!error.loses_the_key && error.cause.contains(cause), "{error:?}");
}

#[rstest]
#[case::lower_indent("  - rolearn: a\n# note\n- rolearn: b\n", Some(3))]
#[case::after_json("[{\"rolearn\": \"a\"}]\n- rolearn: b\n", Some(2))]
#[case::second_document("- rolearn: a\n---\n\n- rolearn: b\n", Some(4))]
#[case::only_markers("- rolearn: a\n...\n--- # next\n", None)]
fn text_after_the_list_is_ignored_and_found(#[case] text: &str, #[case] line: Option<usize>) {
    let list = parse(text).unwrap();
    assert_eq!((arns(&list), list.ignored_line()), (vec!["a"], line));
}

fn edited(text: &str, removed: &[usize], added: &[&str]) -> Option<String> {
    let grant = Grant::new("u", []);
    let changed = removed.iter().map(|index| (*index, None)).collect();
    let added = added.iter().map(|arn| NewLine { arn, grant: &grant }).collect();
    edit::apply(&parse(text).unwrap(), &Edit { changed, added }).map(|list| list.text)
}

#[rstest]
#[case::lower_indent("  - rolearn: a\n- rolearn: dead\n", &[0], "  []\n- rolearn: dead\n")]
#[case::second_document("- rolearn: a\n---\n- rolearn: dead\n", &[0], "[]\n---\n- rolearn: dead\n")]
#[case::end_marker("- rolearn: a\n...\n", &[0], "[]\n...\n")]
#[case::tagged("!!seq\n- rolearn: a\n", &[0], "!!seq\n[]\n")]
#[case::after_a_block_scalar("- a: |+\n    x\n- rolearn: a\n\n- b\n", &[1], "- a: |+\n    x\n#\n\n- b\n")]
#[case::first_in_brackets("[a, # one\n b]", &[0], "[ # one\n b]")]
#[case::last_in_brackets("[a, # one\n b, c]", &[1, 2], "[a # one\n  ]")]
#[case::trailing_comma("[a, b,]", &[0, 1], "[ ]")]
fn a_removal_leaves_the_rest_as_it_was(#[case] text: &str, #[case] removed: &[usize], #[case] expected: &str) {
    assert_eq!(edited(text, removed, &[]).as_deref(), Some(expected));
}

#[rstest]
#[case("[]\n- rolearn: dead\n", "[NEW]\n- rolearn: dead\n")]
#[case("~ # none\n- rolearn: dead\n", "[NEW] # none\n- rolearn: dead\n")]
#[case("[ # none\n]", "[NEW # none\n]")]
#[case("[\n\t{'a': 0x1f} , # why\n]", "[\n\t{'a': 0x1f},NEW , # why\n]")]
#[case("[a: ]", "[NEW,a: ]")]
fn an_addition_in_brackets_leaves_the_rest_as_it_was(#[case] text: &str, #[case] expected: &str) {
    let expected = expected.replace("NEW", r#"{"groups":[],"rolearn":"new","username":"u"}"#);
    assert_eq!(edited(text, &[], &["new"]), Some(expected));
}

#[test]
fn an_edit_that_would_change_another_item_fails_its_proof() {
    let redefined_anchor = "- &g a\n- &g b\n- {rolearn: c, note: *g}\n";
    assert_eq!(edited(redefined_anchor, &[1], &[]), None);
    assert!(edited(redefined_anchor, &[0], &[]).is_some());
}

const BLOCK_ITEMS: [&str; 8] = [
    "- rolearn: a\n",
    "- rolearn: b # why\r\n\n",
    "- note: |+\n    x\n",
    "- rolearn: \"c\"\n      # deep\n",
    "- plain\n \t\n",
    "-\n",
    "- {rolearn: é,\nusername: u}\n",
    "- >\n\n",
];
const FLOW_ITEMS: [&str; 5] = ["{rolearn: a}", " # why\n {\"rolearn\":\"é\"} ", "a: ", "\nplain", "[]"];

fn long_list() -> impl Strategy<Value = String> {
    let items = |all: &'static [&'static str]| prop::collection::vec(prop::sample::select(all), 1..14);
    prop_oneof![
        items(&BLOCK_ITEMS).prop_map(|items| items.concat()),
        items(&BLOCK_ITEMS).prop_map(|items| format!("--- # top\n{}", items.concat().trim_end())),
        items(&FLOW_ITEMS).prop_map(|items| format!("[{}]\n", items.join(","))),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn only_a_line_with_a_tab_can_stop_an_edit(
        text in long_list(),
        changes in prop::collection::vec(any::<(prop::sample::Index, bool)>(), 0..3),
        additions in 0..2usize,
    ) {
        let list = parse(&text).unwrap();
        let grant = Grant::new("u", ["g"]);
        let line = NewLine { arn: "new", grant: &grant };
        let changed = changes.iter().map(|(index, stays)| (index.index(list.items.len()), stays.then_some(line)));
        let edited = edit::apply(&list, &Edit { changed: changed.collect(), added: vec![line; additions] });
        // What such a line means depends on what stands before it.
        prop_assert!(edited.is_some() || text.contains('\t'));
    }
}
