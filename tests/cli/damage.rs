//! Broken logs, full disks and huge suites get a right verdict or status 2.

use rstest::rstest;

use crate::support::Folder;
use crate::support::programs::scenario;

/// Declares `log`, the words of the process's own event log, and their `count`. `head` and `ring`
/// are those of its main thread.
const FIND_LOG: &str = r#"int cuMemFree_v2(long); char line[999];
    unsigned long *log = 0, *end; FILE* maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) if (strstr(line, "cuexit-log")) sscanf(line, "%p-%p", &log, &end);
    long count = end - log; unsigned long *head = log + 96, *ring = log + 8192 + 65536;"#;

#[rstest]
#[case::ones("memset(log, 255, count * 8);")]
#[case::zeros("memset(log, 0, count * 8);")]
#[case::noise("for (long i = 0; i < count; i++) log[i] = random() * random();")]
#[case::head_only(
    "kill(getppid(), SIGSTOP); *head += 1 << 30; kill(getppid(), SIGCONT); usleep(200000);"
)]
#[case::record(
    "kill(getppid(), SIGSTOP); cuMemFree_v2(8); ring[*head - 2] = -1; kill(getppid(), SIGCONT);"
)]
fn a_scribbled_log_is_not_judged(#[case] scribble: &str, #[values(0, 100_000)] calls_after: u32) {
    let body =
        format!("{FIND_LOG} {scribble} for (int i = 0; i < {calls_after}; i++) cuMemFree_v2(0);");
    let finished =
        scenario(&body, "{ exit = 'any' }\nsnapshot = false").run(&["p.toml", "--timeout", "30"]);
    finished.has_status(2).says("overwrote its event log");
    assert_eq!(finished.report["scenarios"][0]["exit"]["kind"], "exit");
}

#[test]
fn a_child_that_is_killed_while_it_logs_gets_its_verdict() {
    let body = r#"int cuDevicePrimaryCtxRetain(void**, int), cuCtxSetCurrent(void*), cuMemAlloc_v2(long*, long), cuMemFree_v2(long);
        void* context; long memory; cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
        if (!fork()) usleep(2000 + getpid() % 999), kill(getppid(), SIGKILL), _exit(0);
        for (;;) cuMemAlloc_v2(&memory, 8), cuMemFree_v2(memory);"#;
    let folder = scenario(body, "{ signal = 'SIGKILL' }\nsnapshot = false");
    (0..30).for_each(|_| _ = folder.run(&["p.toml"]).has_status(0));
}

/// Makes each write to a file with a name stop after 99 bytes.
const FULL_DISK: &str = r#"#include <errno.h>
    #include <sys/stat.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    ssize_t write(int fd, const void* data, size_t len) {
        struct stat file;
        int on_disk = !fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_nlink;
        if (on_disk && file.st_size >= 99) return errno = ENOSPC, -1;
        return syscall(SYS_write, fd, data, on_disk && len > 99 ? 99 : len);
    }"#;

#[rstest]
#[case::snapshot("--bless", "scenarios/a.snap")]
#[case::report("--report old", "old")]
#[case::junit("--junit old", "old")]
#[case::html("--html old", "old")]
fn a_full_disk_keeps_the_old_file(#[case] option: &str, #[case] file: &str) {
    let folder = Folder::new();
    folder.cuexit(&["new", "a"]).has_status(0);
    folder.run(&[]).has_status(0);
    folder.write(file, "the old one");
    folder.write("full.c", FULL_DISK).shell("cc -shared -fPIC full.c -o full.so").has_status(0);
    let listing = || folder.shell("find . -type f | sort").stdout;
    let (before, line) =
        (listing(), format!("LD_PRELOAD=./full.so cuexit run --backend sim {option}"));
    folder.shell(&line).has_status(2).says("No space left on device");
    assert_eq!((folder.read(file).as_str(), listing()), ("the old one", before));
}

#[test]
fn ten_thousand_files_are_listed_and_dealt_out() {
    let folder = Folder::new();
    let text = "title = 't'\n[fixed]\nsteps = [{ create = 'context', name = 'c' }]\nsnapshot = false\nexpect = { exit = 0 }";
    (0..10_000).for_each(|number| _ = folder.write(&format!("scenarios/{number}.toml"), text));
    assert_eq!(folder.cuexit(&["list"]).stdout.matches("variants: fixed").count(), 10_000);
    folder.run(&["--partition", "7/100"]).has_status(0).says("100 passed");
}

#[rstest]
#[case::scenario("run --html scenarios/a.toml", "inputs")]
#[case::argument("check --report ./scenarios/a.toml -- cat scenarios/a.toml", "inputs")]
#[case::swept("sweep --junit scenarios/a.toml -- cat scenarios/a.toml", "inputs")]
#[case::part("merge --junit scenarios/a.toml scenarios/a.toml", "inputs")]
#[case::each_other("run --report r --junit ./r", "two reports have this name")]
fn a_report_never_replaces_an_input_or_another_report(#[case] line: &str, #[case] why: &str) {
    let folder = Folder::new();
    folder.cuexit(&["new", "a"]).has_status(0);
    let before = folder.read("scenarios/a.toml");
    folder.shell(&format!("cuexit {line}")).has_status(2).says(why);
    assert_eq!(folder.read("scenarios/a.toml"), before);
}
