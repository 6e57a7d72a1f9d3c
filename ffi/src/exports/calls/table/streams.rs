//! `FILE`s.

calls! {
    [fopen fopen64 setmntent][](path, access) -> Nonzero(new) => text(path), text(access), opens_stream(new);
    [tmpfile tmpfile64][]() -> Nonzero(new) => opens_stream(new);
    [popen][](command, reading) -> Nonzero(new) => text(command), text(reading), consults(ENVIRONMENT),
        opens_stream(new);
    [fdopen][](file, access) -> Nonzero(new) => uses(file), text(access), makes_stream(new);
    [fmemopen@"GLIBC_2.22"][](from, size, access) -> Nonzero(new) => text(access), makes_stream(new);
    [open_memstream open_wmemstream][](to, other_to) -> Nonzero(new) => makes_stream(new);
    // It keeps the stream and its descriptor's number, and holds the lock.
    [freopen freopen64][](path, access, stream) -> Nonzero
        => text(path), text(access), uses_stream(stream), reopens(stream);
    [fclose pclose endmntent][](stream) => closes_stream(stream);

    [fflush][](stream) => uses_stream(stream), flushes(stream);
    [fflush_unlocked][](stream) => uses_unlocked(stream), flushes(stream);
    [fileno fileno_unlocked feof_unlocked ferror_unlocked][](stream) -> Nothing => names_stream(stream);
    [feof ferror clearerr rewind ftell ftello ftello64 fseek fseeko fseeko64 setlinebuf setbuf setbuffer setvbuf]
        [](stream) -> Nothing => uses_stream(stream);
    [clearerr_unlocked][](stream) -> Nothing => uses_unlocked(stream);
    [ungetc ungetwc][](_, stream) -> Nothing => uses_stream(stream);
    // Inline functions call these two, with or without the lock.
    [__overflow][](stream) -> Nothing => names_stream(stream), puts_out(stream);
    [__uflow __underflow][](stream) -> Nothing => names_stream(stream), takes_in(stream);
    [fgetc getc getw _IO_getc fgetwc getwc][](stream) -> Nothing => uses_stream(stream), takes_in(stream);
    [fputc putc putw _IO_putc fputwc putwc][](_, stream) -> Nothing => uses_stream(stream), puts_out(stream);
    [fgetc_unlocked getc_unlocked fgetwc_unlocked getwc_unlocked][](stream) -> Nothing => uses_unlocked(stream), takes_in(stream);
    [fputc_unlocked putc_unlocked fputwc_unlocked putwc_unlocked][](_, stream) -> Nothing => uses_unlocked(stream), puts_out(stream);
    [getchar][]() -> Nothing => uses_stream(standard_input()), takes_in(standard_input());
    [getchar_unlocked][]() -> Nothing => uses_unlocked(standard_input()), takes_in(standard_input());
    [putchar][](newline) -> Nothing => uses_stream(standard_output()), puts_out(standard_output());
    [putchar_unlocked][](newline) -> Nothing => uses_unlocked(standard_output()), puts_out(standard_output());
    [puts][](string) => text(string), uses_stream(standard_output()), puts_out(standard_output());
    [perror][](string) -> Nothing => text(string), uses_stream(standard_error()), puts_out(standard_error());
    [fgetpos fgetpos64][](stream, to) => uses_stream(stream), writes(to, WORD);
    [fsetpos fsetpos64][](stream, new) => uses_stream(stream), reads(new, WORD);

    [fread][](to, unit, count, stream) -> Nonzero(got)
        => uses_stream(stream), takes_in(stream), writes(to, got * unit);
    [fread_unlocked][](to, unit, count, stream) -> Nonzero(got)
        => uses_unlocked(stream), takes_in(stream), writes(to, got * unit);
    [__fread_chk][](to, room, unit, count, stream) -> Nonzero(got)
        => uses_stream(stream), takes_in(stream), writes(to, got * unit);
    [__fread_unlocked_chk][](to, room, unit, count, stream) -> Nonzero(got)
        => uses_unlocked(stream), takes_in(stream), writes(to, got * unit);
    [fwrite][](from, unit, count, stream) -> Nonzero(put)
        => uses_stream(stream), puts_out(stream), has_read(from, put * unit);
    [fwrite_unlocked][](from, unit, count, stream) -> Nonzero(put)
        => uses_unlocked(stream), puts_out(stream), has_read(from, put * unit);
    [fgets][](to, size, stream) -> Nonzero => uses_stream(stream), takes_in(stream), writes_text(to);
    [fgets_unlocked][](to, size, stream) -> Nonzero => uses_unlocked(stream), takes_in(stream), writes_text(to);
    [__fgets_chk][](to, room, size, stream) -> Nonzero => uses_stream(stream), takes_in(stream), writes_text(to);
    [__fgets_unlocked_chk][](to, room, size, stream) -> Nonzero
        => uses_unlocked(stream), takes_in(stream), writes_text(to);
    [fgetws][](to, size, stream) -> Nonzero => uses_stream(stream), takes_in(stream), writes_wide_text(to);
    [__fgetws_chk][](to, room, size, stream) -> Nonzero
        => uses_stream(stream), takes_in(stream), writes_wide_text(to);
    [fgetws_unlocked][](to, size, stream) -> Nonzero => uses_unlocked(stream), takes_in(stream), writes_wide_text(to);
    [__fgetws_unlocked_chk][](to, room, size, stream) -> Nonzero
        => uses_unlocked(stream), takes_in(stream), writes_wide_text(to);
    [fputs][](string, stream) => uses_stream(stream), puts_out(stream), text(string);
    [fputs_unlocked][](string, stream) => uses_unlocked(stream), puts_out(stream), text(string);
    [fputws][](wide, stream) => uses_stream(stream), puts_out(stream), wide_text(wide);
    [fputws_unlocked][](wide, stream) => uses_unlocked(stream), puts_out(stream), wide_text(wide);
    // They may move the line.
    [getline][](line, capacity, stream) -> Long(got)
        => uses_stream(stream), takes_in(stream), takes(line, WORD), takes(capacity, WORD),
            writes_through(line, got + 1);
    [getdelim __getdelim][](line, capacity, _, stream) -> Long(got)
        => uses_stream(stream), takes_in(stream), takes(line, WORD), takes(capacity, WORD),
            writes_through(line, got + 1);
}
