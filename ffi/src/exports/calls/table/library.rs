//! Functions that are no system call: the environment, dates, text, numbers.

calls! {
    [getenv secure_getenv][](variable) -> Nonzero => own_text(variable), consults(ENVIRONMENT);
    [setenv][](name, string) => own_text(name), own_text(string), shares(ENVIRONMENT);
    [unsetenv putenv][](name) => own_text(name), shares(ENVIRONMENT);
    #[dry] [clearenv][]() => shares(ENVIRONMENT);
    [setlocale][](_, locale) -> Nonzero => own_text(locale), sets_locale(locale);
    [localeconv][]() -> Nonzero(result) => consults(LOCALE), keeps(CONVENTIONS, result, size_of::<lconv>());
    [nl_langinfo][]() -> Nonzero => consults(LOCALE);
    [textdomain][](string) -> Nonzero => own_text(string);
    [gettext][](string) -> Nonzero => own_text(string), consults(LOCALE);
    [dgettext dcgettext ngettext][](name, string) -> Nonzero => own_text(name), own_text(string), consults(LOCALE);
    [newlocale][](_, locale) -> Nothing => own_text(locale);
    [iconv_open][](name, other_name) -> Nothing => own_text(name), own_text(other_name);
    [getopt getopt_long getopt_long_only __posix_getopt][](one, list, string) -> Nothing
        => own_text(string), shares(OPTIONS);
    #[apart] [argp_parse][](_, count, list, _, index) -> Zero => texts_up_to(list, narrow(count)), writes(index, INT);
    [confstr __confstr_chk][](_, to, room, other_room) -> Nonzero(length) => writes(to, least(length, room));

    // The zone comes from the environment.
    [tzset][]() -> Nothing => consults(ENVIRONMENT);
    [gmtime][](time) -> Nonzero(date) => reads(time, WORD), keeps(DATE, date, size_of::<tm>());
    [localtime][](time) -> Nonzero(date)
        => reads(time, WORD), consults(ENVIRONMENT), keeps(DATE, date, size_of::<tm>());
    [gmtime_r][](time, to) -> Nonzero => reads(time, WORD), writes(to, size_of::<tm>());
    [localtime_r][](time, to) -> Nonzero => reads(time, WORD), consults(ENVIRONMENT), writes(to, size_of::<tm>());
    [ctime][](time) -> Nonzero(result)
        => reads(time, WORD), consults(ENVIRONMENT), shares(DATE), keeps_text(DATE_TEXT, result);
    [ctime_r][](time, to) -> Nonzero => reads(time, WORD), consults(ENVIRONMENT), writes_text(to);
    // These look at the fields before the day of the year.
    [asctime][](date) -> Nonzero(result) => reads(date, 7 * INT), keeps_text(DATE_TEXT, result);
    [asctime_r][](date, to) -> Nonzero => reads(date, 7 * INT), writes_text(to);
    [mktime timelocal][](date) -> Long => consults(ENVIRONMENT), writes(date, size_of::<tm>());
    [timegm][](date) -> Long => writes(date, size_of::<tm>());
    // Which fields of the date these touch depends on the format.
    [strftime][](to, size, format, date) -> Nonzero(length)
        => text(format), consults(ENVIRONMENT), consults(LOCALE), formats_date(format, date), writes(to, length + 1);
    [strftime_l __strftime_l][](to, size, format, date, own_locale) -> Nonzero(length)
        => text(format), consults(ENVIRONMENT), formats_date(format, date), writes(to, length + 1);
    [wcsftime][](to, size, wide, date) -> Nonzero => wide_text(wide), consults(ENVIRONMENT), writes_wide_text(to);
    [strptime strptime_l][](digits, hours, date, own_locale) -> Nonzero(end)
        => text(hours), has_read(digits, distance(digits, end)), parses_date(hours, date);
    #[may_fail] [getdate][](digits) -> Nonzero(date)
        => own_text(digits), consults(ENVIRONMENT), keeps(PARSED_DATE, date, size_of::<tm>());

    [strerror_r][](unknown_error, to, room) -> Nonzero(result) => writes_text(if_same(to, result));
    [__xpg_strerror_r][](one, to, room) -> Zero => writes_text(to);
    [strxfrm][](to, string, room) -> Long(length) => own_text(string), consults(LOCALE), writes(to, least(length + 1, room));
    [strxfrm_l __strxfrm_l][](to, string, room, own_locale) -> Long(length)
        => own_text(string), writes(to, least(length + 1, room));
    [wcsxfrm wcsxfrm_l __wcsxfrm_l][](to, wide, size, own_locale) -> Long(length)
        => wide_text(wide), writes(to, least(length + 1, size) * WIDE);
    [rpmatch][](string) -> Nothing => own_text(string);
    [memfrob][](from, size) -> Nothing => writes(from, size);
    [basename __xpg_basename][](string) -> Nonzero => own_text(string);
    [dirname][](path) -> Nonzero(result) => writes_text(if_same(path, result));
    [swab][](new, to, size) -> Nothing => reads(new, size), writes(to, size);
    [regcomp][](to, string) -> Zero => own_text(string), updates(to, size_of::<regex_t>());
    [regexec@"GLIBC_2.3.4"][](pattern, string, no_count, to, flags) -> Zero
        => reads(pattern, size_of::<regex_t>()), matches(string, no_count, to, flags);
    [regerror][](_, _, to, room) -> Nonzero(length) => writes(to, least(length, room));
    [regfree][](pattern) -> Nothing => takes(pattern, size_of::<regex_t>());
    [wordexp][](string, to) -> Zero => own_text(string), consults(ENVIRONMENT), updates(to, 3 * WORD);

    [mblen][](string, size) -> Int(length) => has_read(string, bytes(length)), shares(MBLEN);
    [mbtowc][](to, string, size) -> Int(length)
        => has_read(string, bytes(length)), writes(to, if_any(string, WIDE)), shares(MBTOWC);
    [wctomb __wctomb_chk][](to, one, room) -> Int(length) => writes(to, length), shares(WCTOMB);
    [mbrlen __mbrlen][](string, size, shift) -> Long(length)
        => has_read(string, least(length, size)), takes(shift, WORD), shares_unless(shift, MBRLEN);
    [mbrtowc][](to, string, size, shift) -> Long(length) => has_read(string, least(length, size)),
        updates(to, if_any(string, WIDE)), takes(shift, WORD), shares_unless(shift, MBRTOWC);
    [wcrtomb __wcrtomb_chk][](to, one, shift, room) -> Long(length)
        => writes(to, length), takes(shift, WORD), shares_unless(shift, WCRTOMB);
    [mbrtoc32][](to, string, size, shift) -> Long(length) => has_read(string, least(length, size)),
        updates(to, if_any(string, WIDE)), takes(shift, WORD), shares_unless(shift, MBRTOC32);
    [c16rtomb][](to, one, shift) -> Long(length) => writes(to, length), takes(shift, WORD), shares_unless(shift, C16RTOMB);
    [c32rtomb][](to, one, shift) -> Long(length) => writes(to, length), takes(shift, WORD), shares_unless(shift, C32RTOMB);
    [mbstowcs __mbstowcs_chk][](to, string, size, room) -> Long(length)
        => consults(LOCALE), has_read(string, bytes(length)), writes(to, least(length + 1, size) * WIDE);
    [wcstombs __wcstombs_chk][](to, wide, size, room) -> Long(length)
        => consults(LOCALE), has_read(wide, if_any(length, WIDE)), writes(to, least(length + 1, size));
    [mbsrtowcs __mbsrtowcs_chk][](to, cursor, size, shift, room) -> Long(length)
        => converts(to, cursor, least(length + 1, size) * WIDE), takes(shift, WORD), shares_unless(shift, MBSRTOWCS);
    [mbsnrtowcs __mbsnrtowcs_chk][](to, cursor, count, size, shift, room) -> Long(length)
        => converts(to, cursor, least(length + 1, size) * WIDE), takes(shift, WORD), shares_unless(shift, MBSNRTOWCS);
    [wcsrtombs __wcsrtombs_chk][](to, wide_cursor, size, shift, room) -> Long(length)
        => converts(to, wide_cursor, least(length + 1, size)), takes(shift, WORD), shares_unless(shift, WCSRTOMBS);
    [wcsnrtombs __wcsnrtombs_chk][](to, wide_cursor, count, size, shift, room) -> Long(length)
        => converts(to, wide_cursor, least(length + 1, size)), takes(shift, WORD), shares_unless(shift, WCSNRTOMBS);

    [rand_r][](seed) => writes(seed, INT);
    [lrand48 mrand48 srand48][]() -> Nothing => shares(RAND48);
    [seed48][](from) -> Nothing => reads(from, 3 * SHORT), shares(RAND48);
    [lcong48][](from) -> Nothing => reads(from, 7 * SHORT), shares(RAND48);
    [nrand48 jrand48][](from) -> Nothing => updates(from, 3 * SHORT);
    [drand48_r lrand48_r mrand48_r][](new, to) => updates(new, 3 * WORD), writes(to, WORD);
    [srand48_r][](_, new) => updates(new, 3 * WORD);
    #[dry] [srandom_r][](_, new) => updates(new, 6 * WORD);
    #[dry] [random_r][](new, to) => updates(new, 6 * WORD), writes(to, INT);
    [l64a][](one) -> Nonzero(result) => keeps_text(L64A, result);
    #[dry] [crypt][](string, name) -> Nonzero(result) => own_text(string), own_text(name), keeps_text(CRYPT, result);
    #[dry] [crypt_r][](string, name) -> Nonzero(result) => own_text(string), own_text(name), writes_text(result);

    [qsort qsort_r][](array, count, unit, compare) -> Nothing => sorts(array, count, unit);
    [hcreate hdestroy][](count) -> Nothing => shares(TABLE);
    #[dry] [hsearch][](string) -> Nothing => own_text(string), shares(TABLE);
    [hcreate_r][](count, new) -> Nothing => updates(new, 2 * WORD);
    [hdestroy_r][](new) -> Nothing => updates(new, WORD);
    [tfind][](_, tree, compare) -> Nothing => reads(tree, WORD);
    [tsearch tdelete][](_, tree, compare) -> Nothing => takes(tree, WORD);
    #[apart] [_obstack_begin _obstack_begin_1 _obstack_newchunk _obstack_free obstack_free][](stack) -> Nothing
        => takes(stack, OBSTACK);
    [backtrace_symbols][](new, count) -> Nonzero => reads(new, narrow(count) * WORD);
}
