// expect: race
// package: gio-2.0
// omits: not instrumented
#include <gio/gio.h>

#include "../c/support.h"

static int value;

// Runs `use` on two threads, which only it can order.
static void twice(void (*use)(void)) { unordered(use, use); }

static GMutex mutex;
static GRecMutex recursive;
static GRWLock shared;
static int bits;

static void with_mutex(void) { g_mutex_lock(&mutex), value++, g_mutex_unlock(&mutex); }
static void with_try(void) { g_assert_true(g_mutex_trylock(&mutex)); value++, g_mutex_unlock(&mutex); }
static void with_recursive(void) { g_rec_mutex_lock(&recursive), value++, g_rec_mutex_unlock(&recursive); }
static void as_writer(void) { g_rw_lock_writer_lock(&shared), value++, g_rw_lock_writer_unlock(&shared); }
static void as_reader(void) { g_rw_lock_reader_lock(&shared), USE(value), g_rw_lock_reader_unlock(&shared); }
static void with_bit(void) { g_bit_lock(&bits, 3), value++, g_bit_unlock(&bits, 3); }
static void set_flag(void) { value++, (g_atomic_int_inc)(&bits); }
static void get_flag(void) { value += (g_atomic_int_get)(&bits); }

static GCond changed;

static gpointer signal_change(gpointer ready) {
    g_mutex_lock(&mutex);
    *(int *)ready = ++value;
    g_cond_signal(&changed);
    g_mutex_unlock(&mutex);
    return ready;
}

static void locks(void) {
    twice(with_mutex), twice(with_try), twice(with_recursive), twice(with_bit);
    unordered(as_writer, as_reader), unordered(as_reader, as_writer), unordered(set_flag, get_flag);
    int ready = 0;
    g_mutex_lock(&mutex);
    GThread *thread = g_thread_new("signals", signal_change, &ready);
    while (!ready) g_cond_wait(&changed, &mutex);
    g_mutex_unlock(&mutex);
    value++;
    g_thread_join(thread);
}

static gpointer make_text(gpointer text) { return g_strdup(text); }

static void use_once(void) {
    static GOnce once = G_ONCE_INIT;
    USE(*(char *)g_once(&once, make_text, "text"));
    static gsize text;
    if (g_once_init_enter(&text)) g_once_init_leave(&text, (gsize)make_text("text"));
    USE(*(char *)text);
}

// The process's tables, which all threads use without a thought.
static void use_tables(void) {
    USE(*g_intern_string("interned")), USE(*g_get_home_dir()), USE(*g_strerror(1)), USE(g_random_int());
    g_slice_free(GList, g_slice_new0(GList));
    g_variant_unref(g_variant_new("(si)", "text", 1));
    g_date_time_unref(g_date_time_new_now_utc());
    g_object_unref(g_object_new(G_TYPE_OBJECT, NULL));
    GSimpleAction *action = g_simple_action_new("action", NULL);
    g_signal_connect(action, "notify::enabled", G_CALLBACK(sched_yield), NULL);
    g_object_set(action, "enabled", FALSE, NULL);
    g_object_unref(action);
    g_message("a message with its time");
    GCancellable *cancellable = g_cancellable_new();
    g_cancellable_cancel(cancellable);
    g_object_unref(cancellable);
    GFileInfo *info = g_file_info_new();
    g_file_info_set_attribute_string(info, "own::name", "text");
    g_object_unref(info);
}

static GAsyncQueue *queue;
static void push(void) { g_async_queue_push(queue, g_strdup("item")); }
static void pop(void) { g_free(g_async_queue_pop(queue)); }
static void work(gpointer item, gpointer unused) { ++*(int *)item; }

static gboolean call_back(gpointer loop) {
    value++;
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

static GMainLoop *loop;
static void post(void) { value++, g_idle_add(call_back, loop); }
static void run_loop(void) { g_main_loop_run(loop); }
static void in_task(GTask *task, gpointer source, gpointer data, GCancellable *cancellable) {
    value++;
    g_task_return_pointer(task, g_strdup("result"), g_free);
}
static void after_task(GObject *source, GAsyncResult *task, gpointer data) {
    g_free(g_task_propagate_pointer(G_TASK(task), NULL));
    call_back(loop);
}

static void queues(void) {
    queue = g_async_queue_new();
    unordered(push, pop);
    g_async_queue_unref(queue);

    int items[20];
    for (int exclusive = 0; exclusive < 2; exclusive++) {
        GThreadPool *pool = g_thread_pool_new(work, NULL, 3, exclusive, NULL);
        for (int i = 0; i < 20; i++) items[i] = i, g_thread_pool_push(pool, &items[i], NULL);
        g_thread_pool_free(pool, FALSE, TRUE);
        for (int i = 0; i < 20; i++) assert(items[i] == i + 1);
    }

    loop = g_main_loop_new(NULL, FALSE);
    unordered(post, run_loop);
    GTask *task = g_task_new(NULL, NULL, after_task, NULL);
    g_task_run_in_thread(task, in_task);
    g_object_unref(task);
    run_loop();
}

typedef struct { GObject base; char *text; } Note;
typedef struct { GObjectClass base; int size; } NoteClass;
G_DEFINE_TYPE(Note, note, G_TYPE_OBJECT)
static guint noted;

static void note_dispose(GObject *note) {
    g_clear_pointer(&((Note *)note)->text, g_free);
    G_OBJECT_CLASS(note_parent_class)->dispose(note);
}

static void note_class_init(NoteClass *class) {
    class->size = 8;
    class->base.dispose = note_dispose;
    noted = g_signal_new("noted", G_TYPE_FROM_CLASS(class), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void note_init(Note *note) { note->text = g_malloc0(((NoteClass *)G_OBJECT_GET_CLASS(note))->size); }

static Note *note;
static GBytes *bytes;
static int *box;
static GWeakRef weak;

static void own_note(void) { g_object_unref(g_object_new(note_get_type(), NULL)); }
static void on_noted(Note *note, char *text) { USE(*text); }
static void connect_note(void) { g_signal_connect(note, "noted", G_CALLBACK(on_noted), g_strdup("data")); }
static void emit_note(void) { g_signal_emit(note, noted, 0); }
static void set_weak(void) { g_weak_ref_set(&weak, g_object_new(note_get_type(), NULL)); }
static void get_weak(void) { USE(*((Note *)g_weak_ref_get(&weak))->text); }

static void drop_references(void) {
    USE(*note->text), g_object_unref(note);
    USE(*(char *)g_bytes_get_data(bytes, NULL)), g_bytes_unref(bytes);
    USE(*box), g_atomic_rc_box_release(box);
}

static void objects(void) {
    twice(own_note);
    note = g_object_ref(g_object_new(note_get_type(), NULL));
    unordered(connect_note, emit_note);
    unordered(set_weak, get_weak);
    bytes = g_bytes_ref(g_bytes_new("text", 4));
    box = g_atomic_rc_box_acquire(g_atomic_rc_box_new0(int));
    twice(drop_references);
}

static GCancellable *cancellable;
static gulong handler;

static void on_cancelled(GCancellable *cancellable, char *text) { value += *text; }
static void connect_handler(void) { handler = g_cancellable_connect(cancellable, G_CALLBACK(on_cancelled), g_strdup("data"), g_free); }
static void cancel(void) { value++, g_cancellable_cancel(cancellable); }
static void disconnect(void) { g_cancellable_disconnect(cancellable, handler), value++; }
static void find_cancelled(void) { g_assert_true(g_cancellable_set_error_if_cancelled(cancellable, NULL)); value++; }

static void cancellables(void) {
    void (*const pairs[][2])(void) = {{connect_handler, cancel}, {cancel, connect_handler}, {cancel, find_cancelled}};
    for (int i = 0; i < 3; i++) cancellable = g_cancellable_new(), unordered(pairs[i][0], pairs[i][1]);
    cancellable = g_cancellable_new();
    connect_handler();
    unordered(cancel, disconnect);
}

static int beside_others, under_readers, after_push;

static void use_others(void) {
    static _Thread_local GMutex own;
    use_tables(), own_note(), use_once(), g_bytes_unref(g_bytes_ref(bytes));
    g_mutex_lock(&own);
    g_mutex_unlock(&own);
}

static void race_beside_others(void) {
    use_others();
    beside_others++; // side others
    use_others();
}

static void race_as_reader(void) {
    g_rw_lock_reader_lock(&shared);
    under_readers++; // side readers
    g_rw_lock_reader_unlock(&shared);
}

static void push_early(void) {
    push();
    after_push = 1; // side queue
}

static void pop_and_read(void) {
    pop();
    USE(after_push); // side queue
}

static GList *slice;
static void write_slice(void) { slice->data = NULL; } // side slice
static void free_slice(void) { g_slice_free(GList, slice); } // side slice

int main(void) {
    locks(), twice(use_once), twice(use_tables), queues(), objects(), cancellables();

    bytes = g_bytes_new("text", 4);
    queue = g_async_queue_new();
    slice = g_slice_new(GList);
    in_turn(race_beside_others, race_beside_others);
    in_turn(race_as_reader, race_as_reader);
    in_turn(push_early, pop_and_read);
    in_turn(write_slice, free_slice);
    return beside_others + under_readers != 4;
}
