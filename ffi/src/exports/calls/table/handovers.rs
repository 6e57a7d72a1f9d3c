//! Calls that do little but order threads.

calls! {
    #[apart] [][io_uring_setup](_, parameters) -> Int(new) => opens(new), sets_up_ring(new, parameters), concerns_thread(ALL_ONES);
    #[apart] [][io_uring_enter](fd, _, _, flags) => enters_ring(fd, flags), concerns_thread(ALL_ONES);
    #[apart] [][io_uring_register](fd, operation, argument, count)
        => registers_with_ring(fd, operation, argument, count);
    #[apart] [][membarrier](command) => fences_all(command);

    #[apart] [semop semtimedop][semop semtimedop](set, operations, count) => operates(set, operations, count);
    #[apart] [semctl][semctl](set, number, command) => controls_semaphores(set, number, command);

    #[apart] [sigqueue][kill rt_sigqueueinfo](process, signal) => signals_process(process, signal);
    #[apart] [pthread_sigqueue][](thread, signal) -> Zero => signals_thread(thread, signal), concerns_thread(ALL_ONES);
    #[apart] [tgkill][tgkill rt_tgsigqueueinfo](_, task, signal) => signals_task(task, signal), concerns_thread(ALL_ONES);
    #[apart] [][tkill](task, signal) => signals_task(task, signal), concerns_thread(ALL_ONES);
}
