//! No process slips out: one that reaches the shim is judged, or the status is 2.

use rstest::rstest;

use crate::program;
use crate::support::Folder;

#[rstest]
fn a_child_is_judged_without_cuexits_variables(#[values("clearenv", "allowlist")] how: &str) {
    let run =
        |variant| Folder::new().check("sim", &[&program("escapes"), "child_hides", variant, how]);
    run("buggy").finds(&["error use-after-release"]).has_status(1);
    run("fixed").finds(&[]).has_status(0).says("in 2 processes");
}

#[rstest]
fn a_child_that_cannot_report_never_passes(
    #[values("descriptors", "address_space", "network")] how: &str,
) {
    let finished = Folder::new().check("sim", &[&program("escapes"), "child_hides", "buggy", how]);
    // A kernel that allows no new namespace leaves the child in sight.
    finished.has_status(if finished.stdout.contains("not allowed") { 1 } else { 2 });
}

#[test]
fn cuexits_own_limit_on_descriptors_hides_no_child() {
    let check = |limit, variant| {
        let story = format!("'{}' many_children {variant} 80", program("escapes"));
        Folder::new().shell(&format!("ulimit {limit} 40; cuexit check --backend sim {story}"))
    };
    check("-Sn", "buggy").has_status(1);
    check("-Sn", "fixed").has_status(0).says("in 80 processes");
    assert_ne!(check("-n", "buggy").status, 0);
}

#[test]
fn a_child_that_starts_late_is_waited_for() {
    let script = r#""$0" free_twice fixed; (sleep 2; "$0" free_twice buggy) >/dev/null 2>&1 &"#;
    Folder::new().check("sim", &["sh", "-c", script, &program("escapes")]).has_status(1);
}

#[rstest]
#[case::busy("sleep 20 >/dev/null 2>&1 &", 2, "still at work")]
#[case::idle("mkfifo f; timeout 5 cat <>f >/dev/null 2>&1 &", 0, "left 2 processes running")]
fn a_child_that_is_left_running_is_judged_by_what_it_does(
    #[case] child: &str,
    #[case] status: i32,
    #[case] text: &str,
) {
    let script = format!(r#""$0" free_twice fixed; {child}"#);
    Folder::new()
        .check("sim", &["sh", "-c", &script, &program("escapes")])
        .has_status(status)
        .says(text);
}
