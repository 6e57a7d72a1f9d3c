//! Functions that are no system call: streams, dates, sorting.

calls! {
    // The lock that these take inside libc makes no edge, or any two threads that print would be ordered.
    [fread fread_unlocked][](to, unit, count, stream) -> Nonzero(got) => writes(to, got * unit);
    [__fread_chk __fread_unlocked_chk][](to, room, unit, count, stream) -> Nonzero(got)
        => writes(to, got * unit);
    [fwrite fwrite_unlocked][](from, unit, count, stream) -> Nonzero(put) => has_read(from, put * unit);
    [fgets fgets_unlocked][](to, size, stream) -> Nonzero => writes_text(to);
    [__fgets_chk __fgets_unlocked_chk][](to, room, size, stream) -> Nonzero => writes_text(to);
    [fputs fputs_unlocked puts][](string, stream) => text(string);
    [getline][](line, capacity, stream) -> Long(got)
        => reads(line, WORD), reads(capacity, WORD), writes_through(line, got + 1);
    [getdelim __getdelim][](line, capacity, _, stream) -> Long(got)
        => reads(line, WORD), reads(capacity, WORD), writes_through(line, got + 1);

    // Without `_r`, a function keeps one result for all threads, which is a classic race.
    [gmtime gmtime_r localtime localtime_r][](time, to) -> Nonzero(date)
        => reads(time, WORD), writes(date, size_of::<tm>());
    [ctime ctime_r][](time, to) -> Nonzero(result) => reads(time, WORD), writes_text(result);
    // It looks at the fields before the day of the year.
    [asctime asctime_r][](date, to) -> Nonzero(result) => reads(date, 7 * INT), writes_text(result);
    [mktime timegm][](date) -> Long => writes(date, size_of::<tm>());
    // Which fields of the date it reads depends on the format.
    [strftime][](to, size, format, date) -> Nonzero(length) => text(format), writes(to, length + 1);

    [inet_ntop][](family, from, to, size) -> Nonzero => writes_text(to);
    [rand_r][](seed) => writes(seed, INT);
    [qsort qsort_r][](array, count, unit, compare) -> Nothing => sorts(array, count, unit);
}
