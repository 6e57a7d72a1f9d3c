//! Paths, and what is known of files.

calls! {
    [access chown lchown truncate truncate64 unlink remove euidaccess eaccess ftok][access chown lchown truncate unlink](path)
        => text(path);
    [chmod][chmod](path, mode) => text(path);
    [utime][utime](path, new) => text(path), reads(new, 2 * WORD);
    [utimes lutimes][utimes](path, new) => text(path), reads(new, 4 * WORD);
    [open open64 __open_2 __open64_2][open](path) -> Int(new) => text(path), opens(new);
    [creat creat64][creat](new_path, mode) -> Int(new) => text(new_path), opens(new);
    [mkdir mknod mkfifo][mkdir mknod](new_path, mode) => text(new_path);
    [chdir rmdir][chdir rmdir](folder) => text(folder);
    [openat openat64 __openat_2 __openat64_2][openat](directory, path) -> Int(new)
        => uses(directory), text(path), opens(new);
    [faccessat fchmodat fchownat unlinkat][faccessat faccessat2 fchmodat fchmodat2 fchownat unlinkat](directory, path)
        => uses(directory), text(path);
    [futimesat utimensat][futimesat utimensat](directory, path, new)
        => uses(directory), text(path), reads(new, 4 * WORD);
    [futimens futimes][](file, new) => uses(file), reads(new, 4 * WORD);
    [mkdirat mknodat mkfifoat][mkdirat mknodat](directory, new_path, mode) => uses(directory), text(new_path);
    [][openat2](directory, path, new, room) -> Int(opened)
        => uses(directory), text(path), reads(new, room), opens(opened);
    [link rename symlink][link rename symlink](path, new_path) => text(path), text(new_path);
    [linkat renameat renameat2][linkat renameat renameat2](directory, path, other_directory, new_path)
        => uses(directory), uses(other_directory), text(path), text(new_path);
    [symlinkat][symlinkat](path, directory, new_path) => uses(directory), text(path), text(new_path);
    [mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64][](template) -> Int(new)
        => writes_text(template), opens(new);
    [mkdtemp mktemp][](template) -> Nonzero => writes_text(template);
    [tmpnam tmpnam_r][](to) -> Nonzero(result) => shares_unless(to, TMPNAM), writes_text(result);
    [tempnam][](folder, name) -> Nonzero(result)
        => text(folder), text(name), writes_text(result), consults(ENVIRONMENT);
    #[may_fail] [shm_open][](name) -> Int(new) => text(name), opens(new);
    #[may_fail] [shm_unlink sem_unlink][](name) => text(name);

    [lseek lseek64][lseek](file) -> Long => uses(file);
    [fsync fdatasync ftruncate ftruncate64 fchmod fchown posix_fadvise posix_fadvise64]
        [fsync fdatasync ftruncate fchmod fchown](file) => uses(file);
    #[may_fail] [fallocate fallocate64 posix_fallocate posix_fallocate64 lockf lockf64][fallocate](file) => uses(file);
    [isatty fpathconf sockatmark tcgetpgrp readahead sync_file_range inotify_rm_watch][](file) -> Nothing
        => uses(file);
    [fchdir][fchdir](directory) => uses(directory);

    [readlink __readlink_chk][readlink](link, to, size, room) -> Long => text(link), fills(to, size);
    [readlinkat __readlinkat_chk][readlinkat](directory, link, to, size, room) -> Long
        => uses(directory), text(link), fills(to, size);
    [realpath@"GLIBC_2.3" __realpath_chk][](path, to, longest_path) -> Nonzero(result)
        => text(path), writes_text(result);
    [canonicalize_file_name][](path) -> Nonzero(result) => text(path), writes_text(result);
    [getcwd __getcwd_chk][](to, room, other_room) -> Nonzero(result) => writes_text(result);
    [get_current_dir_name][]() -> Nonzero(result) => writes_text(result), consults(ENVIRONMENT);
    [][getcwd](to, room) -> Long => fills(to, room);
    [getdents64][getdents getdents64](directory, to, room) -> Long => uses(directory), fills(to, room);

    [opendir][](folder) -> Nonzero(result) => text(folder), opens_folder(result);
    [fdopendir][](directory) -> Nonzero(result) => uses(directory), makes_folder(result);
    [closedir][](listing) => closes_folder(listing);
    [readdir readdir64][](listing) -> Nonzero(entry) => uses_stream(listing), writes(entry, size_of_entry(entry));
    [readdir_r readdir64_r][](listing, to, found) -> Zero
        => uses_stream(listing), takes(to, size_of::<dirent>()), writes(found, WORD);
    [rewinddir seekdir telldir dirfd][](listing) -> Nothing => uses_stream(listing);
    [scandir scandir64][](folder, to) => text(folder), writes(to, WORD);
    [scandirat scandirat64][](directory, folder, to) => uses(directory), text(folder), writes(to, WORD);
    #[apart] [globfree globfree64 wordfree][](list) -> Nothing => takes(list, 2 * WORD), frees();
    [glob@"GLIBC_2.27" glob64@"GLIBC_2.27"][](path, _, _, to) -> Zero => text(path), updates(to, 3 * WORD + INT);
    [ftw ftw64 nftw@"GLIBC_2.3.3" nftw64@"GLIBC_2.3.3"][](folder, compare, count) => own_text(folder);
    [fnmatch][](string, other_string) -> Nothing => own_text(string), own_text(other_string);

    [stat stat64 lstat lstat64][stat lstat](path, to) => text(path), writes(to, size_of::<stat>());
    [fstat fstat64][fstat](file, to) => uses(file), writes(to, size_of::<stat>());
    [fstatat fstatat64][newfstatat](directory, path, to)
        => uses(directory), text(path), writes(to, size_of::<stat>());
    // Code that was built before glibc 2.33 calls these.
    [__xstat __xstat64 __lxstat __lxstat64][](one, path, to) => text(path), writes(to, size_of::<stat>());
    [__fxstat __fxstat64][](one, file, to) => uses(file), writes(to, size_of::<stat>());
    [__fxstatat __fxstatat64][](one, directory, path, to) => uses(directory), text(path), writes(to, size_of::<stat>());
    [statx][statx](directory, path, _, _, to) => uses(directory), text(path), writes(to, size_of::<statx>());
    [statfs statfs64][statfs](path, to) => text(path), writes(to, size_of::<statfs>());
    [fstatfs fstatfs64][fstatfs](file, to) => uses(file), writes(to, size_of::<statfs>());
    [statvfs statvfs64][](path, to) => text(path), writes(to, size_of::<statvfs>());
    [fstatvfs fstatvfs64][](file, to) => uses(file), writes(to, size_of::<statvfs>());
    [pathconf][](path) -> Long => text(path);

    [setxattr lsetxattr][setxattr lsetxattr](path, name, from, size)
        => text(path), text(name), reads(from, size);
    [fsetxattr][fsetxattr](file, name, from, size) => uses(file), text(name), reads(from, size);
    [getxattr lgetxattr][getxattr lgetxattr](path, name, to, size) -> Long
        => text(path), text(name), fills(to, size);
    [fgetxattr][fgetxattr](file, name, to, size) -> Long => uses(file), text(name), fills(to, size);
    [listxattr llistxattr][listxattr llistxattr](path, to, room) -> Long => text(path), fills(to, room);
    [flistxattr][flistxattr](file, to, room) -> Long => uses(file), fills(to, room);
    [removexattr lremovexattr][removexattr lremovexattr](path, name) => text(path), text(name);
    [fremovexattr][fremovexattr](file, name) => uses(file), text(name);

    #[dry] [chroot][acct chroot swapoff swapon umount2 uselib](path) => text(path);
    #[dry] [][quotactl](_, path) => text(path);
    #[dry] [name_to_handle_at][name_to_handle_at](_, path, to, other_to)
        => text(path), writes(to, 2 * INT), writes(other_to, INT);
    #[dry] [open_by_handle_at][open_by_handle_at](_, from) -> Int(new) => reads(from, 2 * INT), opens(new);
    #[dry] [][pivot_root](path, other_path) => text(path), text(other_path);
    #[dry] [][mount](path, folder, name) => text(path), text(folder), text(name);
}
