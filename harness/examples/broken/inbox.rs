//! A receiver that loses a message when it is cancelled: it holds that across an `.await`.

use tokio::sync::mpsc::UnboundedReceiver;

pub struct Inbox<const IS_MENDED: bool> {
    receiver: UnboundedReceiver<u8>,
    kept: Option<u8>,
}

impl<const IS_MENDED: bool> Inbox<IS_MENDED> {
    pub fn new(receiver: UnboundedReceiver<u8>) -> Self {
        let kept = None;
        Self { receiver, kept }
    }

    pub async fn recv(&mut self) -> Option<u8> {
        let message = match self.kept {
            None => self.receiver.recv().await,
            kept => kept,
        };
        self.kept = message.filter(|_| IS_MENDED);
        racewatch::task::yield_now().await;
        self.kept = None;
        message
    }
}
