//! The reports of a whole run, and baselines.

use crate::project::Project;
use crate::subject::{project, the_store};
use racewatch_testing::need;
use serde_json::{Value, json};

/// A name that means something in each of the formats.
const AWKWARD: &str = "<b>é, 100%:.c";
const TWO_PROGRAMS: &str = "sh -c './a.out racy; ./b.out racy'";

fn built(name: &str) -> Project {
    let project = project(name);
    let main = project.read("main.c");
    let update = "/* <i>é</i> */ values[0] += 1;";
    project.file(".git", "");
    project.file(
        &format!("src/{AWKWARD}"),
        &main.replace("values[0] += 1;", update),
    );
    project.build("racewatch cc src/*.c store.c; cp a.out b.out");
    project
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

#[test]
fn json_merges_the_processes_and_has_standard_output_to_itself() {
    let project = built("json");
    let outcome = project.sh(&format!("racewatch run --format json -- {TWO_PROGRAMS}"));
    outcome.exits(66).says("value 2").says(&the_store());
    let report = parse(&outcome.stdout);
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    for (pointer, value) in [
        ("/version", json!(1)),
        ("/status", json!(66)),
        ("/findings/0/kind", json!("data-race")),
        ("/findings/0/programs", json!(["a.out", "b.out"])),
        ("/findings/0/memory/name", json!("values")),
        ("/findings/0/operations/1/access", json!("write")),
        ("/findings/0/operations/1/size", json!(4)),
        ("/findings/0/operations/1/stack/frames/0/line", json!(2)),
        (
            "/findings/0/operations/1/stack/frames/1/function",
            json!("first"),
        ),
        ("/findings/0/threads/1/parent", json!(0)),
    ] {
        assert_eq!(report.pointer(pointer), Some(&value), "{pointer}");
    }
    let clean = project.sh("racewatch run --format json -- ./a.out");
    assert_eq!(parse(&clean.exits(0).stdout)["findings"], json!([]));

    let line = report["findings"][0]["suppression"].as_str().unwrap();
    outcome.says(&format!("suppress with {line}\n"));
    project.file("pasted", line);
    let quiet = project.sh("racewatch run --suppressions pasted --format json -- ./a.out racy");
    let suppressed = &parse(&quiet.exits(0).stdout)["suppressed"];
    assert_eq!(*suppressed, json!([{"rule": line, "count": 1}]));
}

#[test]
fn control_characters_are_spelled_out_in_every_form() {
    const CONTROLS: &str = "\x1b[2J\x07\u{9b}\u{202e}";
    let project = project("controls");
    let update = format!("/* {CONTROLS} */ values[0] += 1;");
    let main = project.read("main.c").replace("values[0] += 1;", &update);
    project.file(&format!("src/{CONTROLS}.c"), &main);
    project.build("racewatch cc -w src/*.c store.c");
    let flags = "--format github --html r.html --json r.json --sarif r.sarif";
    let outcome = project.sh(&format!("racewatch run {flags} -- ./a.out racy"));
    outcome.exits(66);
    let shown = [&outcome.stdout, &outcome.stderr, &project.read("r.html")];
    for text in shown
        .into_iter()
        .chain(&["r.json", "r.sarif"].map(|it| project.read(it)))
    {
        assert!(
            !text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{text:?}"
        );
    }
    assert!(
        shown
            .iter()
            .all(|text| text.contains(r"\u{1b}[2J\u{7}\u{9b}\u{202e}.c"))
    );
    let report = parse(&project.read("r.json"));
    let file = report.pointer("/findings/0/operations/0/stack/frames/0/file");
    assert!(file.unwrap().as_str().unwrap().contains(CONTROLS));
}

#[test]
fn users_text_stays_text_in_every_form() {
    let project = built("forms");
    let flags = "--format github --sarif out/r.sarif --html out/r.html";
    let outcome = project.sh(&format!("cd src; racewatch run {flags} -- ../a.out racy"));
    outcome.exits(66).prints("value 2\n");
    outcome.prints("\n::error file=src/<b>é%2C 100%25%3A.c,line=36,col=");
    let annotation = outcome.stdout.lines().find(|it| it.starts_with("::error"));
    let annotation = annotation.unwrap();
    assert!(annotation.contains("%0A  earlier write of 4 bytes by thread 1%0A"));

    let log = parse(&project.read("src/out/r.sarif"));
    let result = &log["runs"][0]["results"][0];
    assert_eq!(
        result["ruleId"],
        log["runs"][0]["tool"]["driver"]["rules"][0]["id"]
    );
    let place = &result["locations"][0]["physicalLocation"];
    let uri = "src/%3Cb%3E%C3%A9%2C%20100%25%3A.c";
    assert_eq!(place["artifactLocation"]["uri"], uri);
    assert_eq!(place["region"]["startLine"], 36);
    assert_eq!(result["stacks"].as_array().unwrap().len(), 2);

    let page = project.read("src/out/r.html");
    assert!(page.contains("/* &lt;i&gt;é&lt;/i&gt; */") && page.contains("*place = value;"));
    assert!(!page.contains("<b>") && !page.contains("<i>"));
}

#[test]
fn a_baseline_lets_only_new_findings_fail() {
    let project = built("baseline");
    project
        .sh("racewatch run --json report -- ./a.out racy")
        .exits(66);
    let update = "racewatch run --baseline known --update-baseline --";
    project
        .sh(&format!("{update} ./a.out racy"))
        .exits(0)
        .says("known: 1 new");
    project
        .sh(&format!("{update} ./a.out"))
        .exits(0)
        .says("known: 0 new");
    project
        .sh("racewatch run --explore 5 --baseline searched --update-baseline -- ./a.out racy")
        .exits(0)
        .says("searched: 1 new");

    let store = project.read("store.c");
    project.file("store.c", &format!("int unrelated;\n\n{store}"));
    project.build("racewatch cc -O2 src/*.c store.c");
    for command in [
        "racewatch run --baseline known -- sh -c 'cd src; ../a.out racy'",
        "racewatch run --baseline report --json report -- ./a.out racy",
        "RACEWATCH_OPTIONS=baseline=report ./a.out racy",
    ] {
        project
            .sh(command)
            .clean()
            .says("the baseline kept out 1 finding");
    }

    project.file("store.c", &store.replace("= value", "= value | 1"));
    project.build("racewatch cc src/*.c store.c");
    let outcome = project.sh("racewatch run --baseline known -- ./a.out racy");
    outcome.exits(66).says(&the_store());
}

#[test]
fn one_update_of_a_baseline_finds_the_races_behind_others() {
    let project = project("baseline_behind");
    let program = "#include <pthread.h>
        volatile int shared; int turn;
        __attribute__((noinline)) void one(void) { shared = 1; }
        __attribute__((noinline)) void two(void) { shared = 2; }
        __attribute__((noinline)) void three(void) { shared = 3; }
        void *early(void *it) { one(), two(), three(); __atomic_store_n(&turn, 1, __ATOMIC_RELAXED); return it; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, early, 0);
            while (!__atomic_load_n(&turn, __ATOMIC_RELAXED)) {}
            shared = 4;
            pthread_join(thread, 0);
        }";
    project.file("own.c", program).build("racewatch cc own.c");
    let run = |flags| project.sh(&format!("racewatch run {flags} -- ./a.out"));
    run("").exits(66).says("1 finding");
    (run("--baseline known --update-baseline").exits(0)).says("known: 3 new\n");
    (run("--baseline known").clean()).says("the baseline kept out 3 findings");
}

#[test]
fn a_bad_file_is_refused_before_the_run() {
    let project = built("bad_exports");
    for (flags, message) in [
        ("--baseline nothing", "nothing: cannot read the baseline"),
        (
            "--baseline store.c --update-baseline",
            "no baseline or JSON report",
        ),
        ("--update-baseline", "needs `--baseline FILE`"),
        ("--html store.c/page", "cannot write store.c/page"),
        ("--json", "value is required for '--json"),
    ] {
        let outcome = project.sh(&format!("racewatch run {flags} -- ./a.out"));
        assert_eq!(outcome.refused(message).stdout, "");
    }
    project
        .sh("racewatch build --json x")
        .refused("runs nothing");
}

#[test]
fn a_searched_schedule_is_in_the_report_and_on_the_page() {
    let project = built("exported_schedule");
    let flags = "--explore 20 --format json --html page";
    let outcome = project.sh(&format!("racewatch run {flags} -- ./a.out racy"));
    let schedule = &parse(&outcome.exits(66).stdout)["findings"][0]["schedule"];
    let token = schedule["token"].as_str().unwrap();
    let replayed = project.sh(&format!("racewatch run --replay {token} -- ./a.out racy"));
    replayed.exits(66).says(&the_store());

    let page = project.read("page");
    assert!(page.contains("<th>the main thread</th><th>thread 1</th>") && page.contains(token));
    let steps = schedule["steps"].as_array().unwrap();
    assert_eq!(page.matches("<td class=\"step").count(), steps.len());
    assert_eq!(steps.last().unwrap()["notable"], true);
}

/// Loads the page into a wide and a narrow frame, and writes down how its two stacks lie.
const PROBE: &str = r#"<iframe src=r.html width=1200></iframe><iframe src=r.html width=400></iframe>
<script>onload = () => document.title = [0, 1].map(at => {
    const page = frames[at].document;
    const [a, b] = [...page.querySelectorAll('.side')].map(it => it.getBoundingClientRect());
    const lie = a.top == b.top && a.right <= b.left ? 'beside' : a.bottom <= b.top ? 'below' : '?';
    const fits = page.documentElement.scrollWidth <= frames[at].innerWidth;
    return `${lie} ${fits} ${page.body.innerText.includes('/* <i>é</i> */')}`;
})</script>"#;

#[test]
fn a_browser_shows_the_stacks_side_by_side_where_they_fit() {
    need("chromium");
    let project = built("browser");
    let run = project.sh("racewatch run --html r.html -- ./a.out racy");
    run.exits(66);
    project.file("probe.html", &format!("<meta charset=utf-8>{PROBE}"));
    // Its sandbox does not start as root.
    let browser = project.sh("if [ $(id -u) = 0 ]; then as_root=--no-sandbox; fi
         chromium $as_root --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
             --disable-background-networking --disable-component-update --user-data-dir=profile \
             --allow-file-access-from-files --dump-dom probe.html");
    browser.prints("<title>beside true true,below true true</title>");
}
