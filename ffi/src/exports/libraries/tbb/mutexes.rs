//! `queuing_rw_mutex`, `speculative_spin_mutex` and `speculative_spin_rw_mutex`.

use super::super::hook::{acquire, release};
use crate::sys::given::Given;

/// A `scoped_lock`, which starts with the address of its mutex.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Guard(Given<usize>);

impl Guard {
    /// Readers release into the byte after the mutex's first, which only writers acquire.
    fn has_taken(self, writes: bool) {
        acquire(self.0.read());
        if writes {
            acquire(self.0.read() + 1);
        }
    }

    /// A speculative lock that gives up has no mutex.
    fn has_tried(self, writes: bool, is_taken: bool) -> bool {
        if is_taken && self.0.read() != 0 {
            self.has_taken(writes);
        }
        is_taken
    }

    fn gives(self, writes: bool) {
        release(self.0.read() + usize::from(!writes));
    }

    /// Whether `my_state` is `STATE_WRITER`.
    fn is_queued_writer(self) -> bool {
        self.0.field::<u8>(24).read_volatile() == 1
    }

    /// Whether `m_transaction_state` is `rtm_transacting_writer` or `rtm_real_writer`.
    fn is_speculative_writer(self) -> bool {
        matches!(self.0.field::<u32>(8).read(), 2 | 4)
    }
}

hooks! { HOOKS:
    fn take_queued as "_ZN3tbb6detail2r17acquireERNS0_2d116queuing_rw_mutexERNS3_11scoped_lockEb"
        (mutex: usize, guard: Guard, writes: bool) = |real, _| {
        real(mutex, guard, writes);
        guard.has_taken(writes);
    };
    fn try_queued as "_ZN3tbb6detail2r111try_acquireERNS0_2d116queuing_rw_mutexERNS3_11scoped_lockEb"
        (mutex: usize, guard: Guard, writes: bool) -> bool
        = |real, _| guard.has_tried(writes, real(mutex, guard, writes));
    fn give_queued as "_ZN3tbb6detail2r17releaseERNS0_2d116queuing_rw_mutex11scoped_lockE" (guard: Guard) = |real, _| {
        guard.gives(guard.is_queued_writer());
        real(guard)
    };

    fn take_to_write as
        "_ZN3tbb6detail2r17acquireERNS0_2d19rtm_mutexERNS3_11scoped_lockEb"
        "_ZN3tbb6detail2r114acquire_writerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockEb"
        (mutex: usize, guard: Guard, only_speculates: bool) = |real, _| {
        real(mutex, guard, only_speculates);
        guard.has_tried(true, true);
    };
    fn take_to_read as "_ZN3tbb6detail2r114acquire_readerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockEb"
        (mutex: usize, guard: Guard, only_speculates: bool) = |real, _| {
        real(mutex, guard, only_speculates);
        guard.has_tried(false, true);
    };
    fn try_to_write as
        "_ZN3tbb6detail2r111try_acquireERNS0_2d19rtm_mutexERNS3_11scoped_lockE"
        "_ZN3tbb6detail2r118try_acquire_writerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockE"
        (mutex: usize, guard: Guard) -> bool = |real, _| guard.has_tried(true, real(mutex, guard));
    fn try_to_read as "_ZN3tbb6detail2r118try_acquire_readerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockE"
        (mutex: usize, guard: Guard) -> bool = |real, _| guard.has_tried(false, real(mutex, guard));
    fn give as "_ZN3tbb6detail2r17releaseERNS0_2d19rtm_mutex11scoped_lockE" (guard: Guard) = |real, _| {
        guard.gives(true);
        real(guard)
    };
    fn give_speculative as "_ZN3tbb6detail2r17releaseERNS0_2d112rtm_rw_mutex11scoped_lockE" (guard: Guard) = |real, _| {
        guard.gives(guard.is_speculative_writer());
        real(guard)
    };

    // Another writer may come between.
    fn upgrade as
        "_ZN3tbb6detail2r117upgrade_to_writerERNS0_2d116queuing_rw_mutex11scoped_lockE"
        "_ZN3tbb6detail2r17upgradeERNS0_2d112rtm_rw_mutex11scoped_lockE"
        (guard: Guard) -> bool = |real, _| {
        guard.gives(false);
        let was_kept = real(guard);
        guard.has_taken(true);
        was_kept
    };
    fn downgrade as
        "_ZN3tbb6detail2r119downgrade_to_readerERNS0_2d116queuing_rw_mutex11scoped_lockE"
        "_ZN3tbb6detail2r19downgradeERNS0_2d112rtm_rw_mutex11scoped_lockE"
        (guard: Guard) -> bool = |real, _| {
        guard.gives(true);
        real(guard)
    };
}
