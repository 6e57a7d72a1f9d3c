//! Paths, and what is known of files.

calls! {
    [access chown lchown open open64 truncate truncate64 unlink utime utimes]
        [access chown lchown open truncate unlink utime utimes](path) => text(path);
    [chmod][chmod](path, mode) => text(path);
    [creat creat64 mkdir mknod][creat mkdir mknod](new_path, mode) => text(new_path);
    [chdir rmdir][chdir rmdir](folder) => text(folder);
    [faccessat fchmodat fchownat futimesat openat openat64 unlinkat utimensat]
        [faccessat fchmodat fchmodat2 fchownat futimesat openat unlinkat utimensat](directory, path)
        => text(path);
    [mkdirat mknodat][mkdirat mknodat](directory, new_path, mode) => text(new_path);
    [][openat2](directory, path, new, room) => text(path), reads(new, room);
    [link rename symlink][link rename symlink](path, new_path) => text(path), text(new_path);
    [linkat renameat][linkat renameat](directory, path, other_directory, new_path)
        => text(path), text(new_path);
    [symlinkat][symlinkat](path, directory, new_path) => text(path), text(new_path);

    [readlink __readlink_chk][readlink](link, to, size, room) -> Long => text(link), fills(to, size);
    [readlinkat __readlinkat_chk][readlinkat](directory, link, to, size, room) -> Long
        => text(link), fills(to, size);
    [realpath@"GLIBC_2.3"][](path, to) -> Nonzero(result) => text(path), writes_text(result);
    [getcwd __getcwd_chk][](to, room, other_room) -> Nonzero(result) => writes_text(result);
    [][getcwd](to, room) -> Long => fills(to, room);
    [getdents64][getdents getdents64](directory, to, room) -> Long => fills(to, room);

    [stat stat64 lstat lstat64][stat lstat](path, to) => text(path), writes(to, size_of::<stat>());
    [fstat fstat64][fstat](file, to) => writes(to, size_of::<stat>());
    [fstatat fstatat64][newfstatat](directory, path, to) => text(path), writes(to, size_of::<stat>());
    [statx][statx](directory, path, _, _, to) => text(path), writes(to, size_of::<statx>());
    [statfs statfs64][statfs](path, to) => text(path), writes(to, size_of::<statfs>());
    [fstatfs fstatfs64][fstatfs](file, to) => writes(to, size_of::<statfs>());
    [statvfs statvfs64][](path, to) => text(path), writes(to, size_of::<statvfs>());
    [fstatvfs fstatvfs64][](file, to) => writes(to, size_of::<statvfs>());

    [setxattr lsetxattr][setxattr lsetxattr](path, name, from, size)
        => text(path), text(name), reads(from, size);
    [fsetxattr][fsetxattr](file, name, from, size) => text(name), reads(from, size);
    [getxattr lgetxattr][getxattr lgetxattr](path, name, to, size) -> Long
        => text(path), text(name), fills(to, size);
    [fgetxattr][fgetxattr](file, name, to, size) -> Long => text(name), fills(to, size);
    [listxattr llistxattr][listxattr llistxattr](path, to, room) -> Long => text(path), fills(to, room);
    [flistxattr][flistxattr](file, to, room) -> Long => fills(to, room);
    [removexattr lremovexattr][removexattr lremovexattr](path, name) => text(path), text(name);
    [fremovexattr][fremovexattr](file, name) => text(name);

    #[dry] [][acct chroot swapoff swapon umount2 uselib](path) => text(path);
    #[dry] [][inotify_add_watch name_to_handle_at quotactl](_, path) => text(path);
    #[dry] [][pivot_root](path, other_path) => text(path), text(other_path);
    #[dry] [][mount](path, folder, name) => text(path), text(folder), text(name);
}
