use super::*;

#[test]
fn nothing_gives_the_defaults() {
    assert_eq!(Options::parse(""), Ok(Options::default()));
    assert_eq!(Options::parse(" :,\n"), Ok(Options::default()));
    assert_eq!(i32::from(Options::default().exitcode), crate::EXIT_FINDING);
}

#[test]
fn any_separator_serves_and_the_last_setting_wins() {
    let text = "history_size=2:color='never',full_stacks=\"yes\"\thalt_on_error=true \
                builtin_suppressions=0::history_size=7 log_path='a b:c' format=tsan";
    let expected = Options {
        builtin_suppressions: false,
        color: Color::Never,
        format: Format::Tsan,
        full_stacks: true,
        halt_on_error: true,
        history_size: 7,
        log_path: Log::Files("a b:c".to_owned()),
        ..Options::default()
    };
    assert_eq!(Options::parse(text), Ok(expected));
}

#[test]
fn errors_name_the_option() {
    for (text, message) in [
        (
            "colour=never",
            r#"unknown option "colour"; help=1 lists the options"#,
        ),
        (
            "color",
            r#"option "color" has no value; write name=value, with quotes around a value that has spaces"#,
        ),
        ("color='x", r#"the value of "color" has no closing quote"#),
        (
            "history_size=8",
            r#"option "history_size" takes 0 to 7, not "8""#,
        ),
        (
            "exitcode=256",
            r#"option "exitcode" takes 0 to 255, not "256""#,
        ),
        (
            "full_stacks=",
            r#"option "full_stacks" takes 0 or 1, not """#,
        ),
        ("symbolize=2", r#"option "symbolize" takes 0 or 1, not "2""#),
        (
            "verbosity=x",
            r#"option "verbosity" takes a number, not "x""#,
        ),
        (
            "color='a: é'",
            r#"option "color" takes auto, always or never, not "a: é""#,
        ),
    ] {
        assert_eq!(Options::parse(text).unwrap_err().to_string(), message);
    }
}

#[test]
fn settings_for_tsan_get_one_warning_each_unless_they_are_met() {
    let mut loaded = Loaded::default();
    let hook = "exitcode=3 die_after_fork=1 log_to_syslog=1";
    loaded.apply(Source::Hook, hook).unwrap();
    let variable = "die_after_fork=0 log_to_syslog=1 history_size=9 bogus=1 bogus=2 \
                    atexit_sleep_ms=0 second_deadlock_stack=1 handle_segv=false";
    loaded.apply(Source::TsanVariable, variable).unwrap();
    let expected = [
        r#"TSAN_OPTIONS: unknown option "bogus" is ignored"#,
        "TSAN_OPTIONS: history_size=9 is taken as 7, the largest",
        "TSAN_OPTIONS: log_to_syslog=1 is not supported, and is ignored",
    ];
    assert_eq!(loaded.warnings().collect::<Vec<_>>(), expected);
    assert_eq!(
        (loaded.options.exitcode, loaded.options.history_size),
        (3, 7)
    );

    let error = loaded.apply(Source::TsanVariable, "halt_on_error=2");
    let expected = r#"TSAN_OPTIONS: option "halt_on_error" takes 0 or 1, not "2""#;
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn every_spelling_that_tsan_reads_or_shows_is_read() {
    for (spelled, meant) in [
        ("history_size=0x0", "history_size=0"),
        (
            "history_size=0x3 exitcode=0x1F",
            "history_size=3 exitcode=31",
        ),
        ("history_size=+2 exitcode=010", "history_size=2 exitcode=10"),
        ("history_size=' 2' exitcode=", "history_size=2 exitcode=0"),
        ("history_size=-1", "history_size=7"),
        ("history_size=99999999999999999999", "history_size=7"),
        (
            "exitcode=-1 atexit_sleep_ms=-1",
            "exitcode=255 atexit_sleep_ms=0",
        ),
        ("exitcode=300", "exitcode=44"),
        ("color=no", "color=never"),
        ("handle_segv=exclusive verbosity= io_sync=0x1", ""),
    ] {
        let mut loaded = Loaded::default();
        loaded.apply(Source::TsanVariable, spelled).unwrap();
        assert_eq!(Ok(loaded.options), Options::parse(meant), "{spelled}");
    }
    for wrong in ["history_size=0x", "exitcode=0x-1", "exitcode=1x", "help="] {
        let error = Loaded::default().apply(Source::TsanVariable, wrong);
        assert!(error.is_err(), "{wrong}");
    }
}

#[test]
fn relative_paths_can_be_made_absolute() {
    let mut loaded = Loaded::default();
    assert_eq!(loaded.absolute_paths(), [""; 0]);
    let text = "suppressions=Cargo.toml log_path=\"it's\"";
    loaded.apply(Source::TsanVariable, text).unwrap();
    let options = Options::parse(&loaded.absolute_paths().join(":")).unwrap();
    let folder = env!("CARGO_MANIFEST_DIR");
    assert_eq!(options.suppressions, format!("{folder}/Cargo.toml"));
    assert_eq!(options.log_path, Log::Files(format!("{folder}/it's")));
}
