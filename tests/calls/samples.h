// A value for each name that an argument has in the table. `other_NAME` is another of `NAME`.
// All that a call is pointed to lies in the arena, and all that it changes is made for it.
#pragma once

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <locale.h>
#include <mntent.h>
#include <mqueue.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <shadow.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>
#include <utmpx.h>
#include <wchar.h>

enum { ROOM = 512, GAP = 16, UNWRITTEN = 0xa5, MOST_FDS = FD_SETSIZE };

static _Alignas(GAP) unsigned char arena[8 * ROOM];
static size_t used;
static const char *root;
// For each descriptor that we must close, the one that reads what it writes.
static int other_end[MOST_FDS];
static FILE *open_stream;
static DIR *open_listing;
// What the epoll instance watches, and where the cursor was at first.
static int member;
static long cursor_start;

static void *place(const void *bytes, size_t size) {
    unsigned char *start = arena + used;
    used += (size + 2 * GAP) / GAP * GAP;
    assert(used <= sizeof arena);
    return bytes ? memcpy(start, bytes, size) : start;
}
#define PLACE(type, ...) ((type *)place(&(type){__VA_ARGS__}, sizeof(type)))

static int keep(int fd) {
    assert(fd > 0 && fd < MOST_FDS);
    return other_end[fd] = fd;
}

static void forget_stream(void *stream) {
    if (stream == open_stream) open_stream = NULL;
    if (stream == open_listing) open_listing = NULL;
}

static void clear_samples(void) {
    for (int fd = 0; fd < MOST_FDS; fd++)
        if (other_end[fd]) close(fd), other_end[fd] = 0;
    if (open_stream) fclose(open_stream), open_stream = NULL;
    if (open_listing) closedir(open_listing), open_listing = NULL;
    while (wait(NULL) > 0) continue;
    memset(arena, UNWRITTEN, sizeof arena);
    used = GAP;
}

// Numbers.
#define sample_both_ways() SHUT_RDWR
#define sample_count() 2
#define sample_count_unread() FIONREAD
#define sample_domain() AF_UNIX
#define sample_end() MOST_FDS
#define sample_exited() WEXITED
#define sample_failed() NULL
#define sample_family() AF_INET
#define sample_flags() 0
#define sample_clock() CLOCK_REALTIME
#define sample_left() NULL
#define sample_get_lock() F_GETLK
#define sample_get_name() PR_GET_NAME
#define sample_kind() SOCK_STREAM
#define sample_length() sizeof(struct sockaddr_un)
#define sample_level() SOL_SOCKET
#define sample_longest_path() 4096
#define sample_mask() NULL
#define sample_mode() 0700
#define sample_ms() 0
#define sample_newline() '\n'
#define sample_no_count() 0
#define sample_no_offset() NULL
#define sample_no_service() NULL
#define sample_none() -1
#define sample_one() 1
#define sample_operation() EPOLL_CTL_ADD
#define sample_option() SO_KEEPALIVE
#define sample_read_and_write() O_RDWR
#define sample_resource() RLIMIT_CORE
#define sample_room() ROOM
#define sample_set_size() 8
#define sample_queue() 0
#define sample_signal() SIGUSR2
#define sample_size() 16
#define sample_thread() pthread_self()
#define sample_unit() 2
#define sample_unknown_error() 9999
#define sample_writable() NULL

// Memory.
static char *string(const char *text) { return place(text, strlen(text) + 1); }
static int all_equal(const void *left, const void *right) { return 0; }

#define sample_to() place(NULL, ROOM)
#define sample_from() place(NULL, 2 * sample_size())
#define sample_new() memset(sample_to(), 0, ROOM)
#define sample_array() sample_from()
#define sample_capacity() PLACE(size_t, ROOM)
#define sample_compare() all_equal
#define sample_date() PLACE(struct tm, .tm_mday = 9, .tm_year = 70)
#define sample_format() string("%Y")
#define sample_line() PLACE(char *, sample_to())
#define sample_name() string("user.sample")
#define sample_seed() PLACE(int, 1)
#define sample_string() string("word")
#define sample_time() PLACE(struct timespec, 0)

#define sample_attributes() sample_new()
#define sample_entry() place(NULL, 8 * sizeof(long))
#define sample_found() place(NULL, sizeof(long))
#define sample_measure() PLACE(unsigned, ROOM)
#define sample_offset() PLACE(long, 0)
#define sample_own_locale() newlocale(LC_ALL_MASK, "C", 0)
#define sample_page() ((long)arena & -4096)
#define sample_shift() PLACE(mbstate_t, 0)
#define sample_signals() sample_new()
#define sample_tree() PLACE(void *, NULL)

// Text.
#define sample_access() string("r+")
#define sample_command() string(":")
#define sample_digits() string("12")
#define sample_hardware() string("1:2:3:4:5:6")
#define sample_hours() string("%H")
#define sample_locale() string("C")
#define sample_loopback() string("127.0.0.1")
#define sample_protocol() string("tcp")
#define sample_reading() string("r")
#define sample_root() string("root")
#define sample_service() string("echo")
#define sample_shell() string("/bin/sh")
#define sample_variable() string("PATH")
#define sample_wide() place(L"word", sizeof L"word")
#define sample_cursor() PLACE(long, cursor_start = (long)sample_string())
#define sample_wide_cursor() PLACE(long, cursor_start = (long)sample_wide())
#define sample_list() place((char *[]){string("sh"), string("-c"), sample_command(), NULL}, 4 * sizeof(char *))

static regex_t *sample_pattern(void) {
    regex_t *pattern = place(NULL, sizeof *pattern);
    assert(regcomp(pattern, "or", 0) == 0);
    return pattern;
}

// Processes and signals.
static pid_t sample_child(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    return child;
}
#define sample_child_status() (sample_child(), sample_to())

static sigset_t *sample_pending(void) {
    sigset_t *set = sample_new();
    sigaddset(set, SIGUSR1);
    assert(pthread_sigmask(SIG_BLOCK, set, NULL) == 0 && kill(getpid(), SIGUSR1) == 0);
    return set;
}

static struct iovec *sample_vector(void) {
    struct iovec parts[] = {{sample_from(), 3}, {sample_from(), sample_size()}};
    return place(parts, sizeof parts);
}

#define MESSAGE {.msg_iov = sample_vector(), .msg_iovlen = sample_count()}
#define sample_message() place(&(struct msghdr)MESSAGE, sizeof(struct msghdr))
#define sample_messages() place((struct mmsghdr[]){{MESSAGE}, {MESSAGE}}, 2 * sizeof(struct mmsghdr))

// Files. Each holds fewer bytes than a call asks for.
static int fill(int fd) {
    assert(write(fd, "one\nand two", 11) == 11);
    return fd;
}

static char *sample_new_path(void) {
    static int made;
    char path[ROOM];
    snprintf(path, sizeof path, "%s/%d", root, ++made);
    return string(path);
}

static char *sample_template(void) {
    char path[ROOM];
    snprintf(path, sizeof path, "%s/XXXXXX", root);
    return string(path);
}

static char *sample_path(void) {
    char *path = sample_new_path();
    int fd = fill(creat(path, sample_mode()));
    fsetxattr(fd, "user.sample", "value", 5, 0);
    close(fd);
    return path;
}

#define MADE(making) ({ char *path = sample_new_path(); assert(making == 0); path; })
#define sample_folder() MADE(mkdir(path, sample_mode()))
#define sample_link() MADE(symlink("target", path))
#define sample_directory() keep(open(root, O_RDONLY))
#define sample_file() keep(open(sample_path(), O_RDWR))
#define sample_stream() (open_stream = fopen(sample_path(), "r+"))
#define sample_listing() (open_listing = opendir(root))

// Other descriptors. None blocks.
static int sample_fd(void) {
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    other_end[ends[0]] = keep(fill(ends[1]));
    return ends[0];
}

static int pipe_end(int which) {
    int ends[2];
    assert(pipe(ends) == 0);
    keep(ends[0]), keep(fill(ends[1]));
    return ends[which];
}

#define sample_source() pipe_end(0)
#define sample_sink() pipe_end(1)
#define sample_event() keep(eventfd(1, 0))
#define sample_timer() keep(timerfd_create(CLOCK_MONOTONIC, 0))
#define sample_unconnected() keep(socket(AF_UNIX, SOCK_STREAM, 0))
#define sample_datagrams() keep(socket(AF_UNIX, SOCK_DGRAM, 0))
#define sample_watcher() keep(inotify_init())
#define sample_terminal() ({ int fd = posix_openpt(O_RDWR | O_NOCTTY); fd < 0 ? sample_file() : keep(fd); })
#define sample_entries() \
    place((struct pollfd[]){{sample_fd(), POLLIN}, {sample_fd(), POLLIN}}, 2 * sizeof(struct pollfd))

static fd_set *sample_readable(void) {
    fd_set *set = PLACE(fd_set, 0);
    int fd = sample_fd();
    FD_SET(fd, set);
    return set;
}

static int sample_epoll(void) {
    int epoll = keep(epoll_create1(0));
    assert(epoll_ctl(epoll, EPOLL_CTL_ADD, member = sample_fd(), &(struct epoll_event){EPOLLIN}) == 0);
    return epoll;
}

static struct sockaddr *sample_address(void) {
    struct sockaddr_un *address = PLACE(struct sockaddr_un, AF_UNIX);
    snprintf(address->sun_path, sizeof address->sun_path, "%s", sample_new_path());
    return (struct sockaddr *)address;
}

static struct sockaddr *sample_mailbox(void) {
    struct sockaddr *address = sample_address();
    assert(bind(sample_datagrams(), address, sample_length()) == 0);
    return address;
}

static int listen_at(struct sockaddr *address) {
    int fd = sample_unconnected();
    assert(bind(fd, address, sample_length()) == 0 && listen(fd, 1) == 0);
    return fd;
}

static struct sockaddr *sample_peer(void) {
    struct sockaddr *address = sample_address();
    return listen_at(address), address;
}

static int sample_listener(void) {
    struct sockaddr *address = sample_address();
    int fd = listen_at(address);
    assert(connect(sample_unconnected(), address, sample_length()) == 0);
    return fd;
}
