//! Sends the front end what has changed. It reads from the journal at the front end's own pace,
//! so a slow terminal neither holds up the investigation nor fills a queue.

use tokio::sync::mpsc;

use crate::{domain::Update, health::Board};

/// Ends only when the front end has left.
pub(super) async fn run(
    board: Board,
    mut notices: mpsc::Receiver<Update>,
    outbox: mpsc::Sender<Update>,
) -> Option<!> {
    let journal = board.journal();
    let (mut events, mut drafts, mut health) =
        (journal.changes(), journal.drafts(), board.changes());
    events.mark_changed();
    health.mark_changed();
    let mut sent = 0;
    loop {
        let update = tokio::select! {
            biased;
            Some(notice) = notices.recv() => Some(notice),
            Ok(()) = health.changed() => {
                outbox.send(Update::Health(board.snapshot())).await.ok()?;
                None
            }
            Ok(()) = events.changed() => None,
            Ok(()) = drafts.changed() => Some(Update::Draft(journal.masker().mask(&drafts.borrow_and_update()))),
        };
        // No notice overtakes the events that came before it.
        for event in journal.read(|investigation| investigation.events[sent..].to_vec()) {
            outbox.send(Update::Event(event)).await.ok()?;
            sent += 1;
        }
        if let Some(update) = update {
            outbox.send(update).await.ok()?;
        }
    }
}
