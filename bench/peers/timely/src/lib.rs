//! The word count in timely dataflow, over the same sentences and with the same splitting as Gale's.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use gale_reference::{SENTENCES, sentences};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::{Input, Map};
use timely::dataflow::operators::{Operator, Probe};

/// Sentences that a worker feeds in at one timestamp, and how many timestamps may be in flight.
const ROUND: usize = 512;
const ROUNDS_IN_FLIGHT: u64 = 4;

/// Takes THREADS and SECONDS from the command line, and prints the words counted a second.
pub fn main<H: BuildHasher + Default + 'static>() {
    let argument =
        |position| std::env::args().nth(position).and_then(|text| text.parse::<f64>().ok()).expect("THREADS SECONDS");
    let (threads, time) = (argument(1) as usize, Duration::from_secs_f64(argument(2)));
    let (all, start) = (sentences(), Instant::now());
    let workers = timely::execute(timely::Config::process(threads), move |worker| {
        let mut counts = HashMap::<String, u64, H>::default();
        let (mut input, probe) = worker.dataflow::<u64, _, _>(|scope| {
            let (input, lines) = scope.new_input::<&'static str>();
            let words = lines.flat_map(|line| line.split_ascii_whitespace().map(str::to_owned));
            let by_word = Exchange::new(|word: &String| H::default().hash_one(word));
            let counted = words.unary::<CapacityContainerBuilder<Vec<_>>, _, _, _>(by_word, "count", |_, _| {
                move |input, output| {
                    input.for_each(|time, words| {
                        let mut session = output.session(&time);
                        for word in words.drain(..) {
                            let count = match counts.get_mut(&word) {
                                Some(count) => count,
                                None => counts.entry(word.clone()).or_default(),
                            };
                            *count += 1;
                            session.give((word, *count));
                        }
                    })
                }
            });
            (input, counted.probe().0)
        });
        let (mut round, mut next) = (0, worker.index() * 1009);
        while start.elapsed() < time {
            (next..next + ROUND).for_each(|sentence| input.send(all[sentence % SENTENCES].as_str()));
            (round, next) = (round + 1, next + ROUND);
            input.advance_to(round);
            worker.step();
            worker.step_while(|| probe.less_than(&round.saturating_sub(ROUNDS_IN_FLIGHT)));
        }
        round as usize * ROUND * 10
    });
    let words: usize =
        workers.expect("timely starts").join().into_iter().map(|words| words.expect("no worker panics")).sum();
    println!("{}", words as f64 / start.elapsed().as_secs_f64());
}
