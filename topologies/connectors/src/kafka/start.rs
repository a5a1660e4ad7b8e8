//! Where a member of a group starts in the partitions that it is given.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use super::Start;

const PATIENCE: Duration = Duration::from_secs(10);

/// Each commit names its run. So a task of any worker can tell that the run has begun in a partition, and goes on from there.
pub(super) struct Starter {
    pub start: Start,
    pub run: String,
}

impl Starter {
    pub fn add_commit(&self, list: &mut TopicPartitionList, topic: &str, partition: i32, offset: i64) {
        let mut element = list.add_partition(topic, partition);
        element.set_metadata(&self.run);
        _ = element.set_offset(Offset::Offset(offset));
    }

    /// Gives each of the `assigned` its offset. The client would not ask again if its own question for those failed.
    pub fn place<C: ConsumerContext>(
        &self,
        consumer: &BaseConsumer<C>,
        assigned: &TopicPartitionList,
    ) -> KafkaResult<()> {
        if assigned.count() == 0 {
            return Ok(());
        }
        let (commits, mut ends) = (consumer.committed_offsets(assigned.clone(), PATIENCE)?, TopicPartitionList::new());
        let takes_any = matches!(self.start, Start::UncommittedEarliest | Start::UncommittedLatest);
        for commit in commits.elements() {
            commit.error()?;
            let (topic, partition) = (commit.topic(), commit.partition());
            let offset = match (commit.offset(), self.start) {
                (known @ Offset::Offset(_), _) if takes_any || commit.metadata() == self.run => known,
                (_, Start::Earliest | Start::UncommittedEarliest) => Offset::Beginning,
                (_, Start::Latest | Start::UncommittedLatest) => {
                    let (_, end) = consumer.fetch_watermarks(topic, partition, PATIENCE)?;
                    self.add_commit(&mut ends, topic, partition, end);
                    Offset::Offset(end)
                }
            };
            assigned.find_partition(topic, partition).map(|mut element| element.set_offset(offset)).transpose()?;
        }
        // The end moves on, and the next member must not skip to where it is then.
        if ends.count() > 0 { consumer.commit(&ends, CommitMode::Sync) } else { Ok(()) }
    }
}
