use std::collections::{BTreeMap, BTreeSet};

use gale_engine::*;

use crate::fixture::*;

const COUNT: i64 = 6000;
const TASKS: usize = 6;

struct Multiples;

impl CustomGrouping for Multiples {
    fn choose(&mut self, values: &[ValueRef], tasks: &[TaskId], chosen: &mut Vec<TaskId>) {
        chosen.extend(
            (2..)
                .zip(tasks)
                .filter(|&(n, _)| matches!(values[0], ValueRef::Int(number) if number % n == 0))
                .map(|(_, &task)| task),
        );
    }
}

/// The tasks that each number reached, once as single tuples and once in a batch.
fn deliveries(grouping: Grouping, load_aware: bool) -> [Vec<Vec<usize>>; 2] {
    [false, true].map(|batched| {
        let mut rig = Rig::new(1, 1, false);
        rig.topology.config.disable_load_aware = !load_aware;
        rig.registry.grouping("multiples", |_| Multiples);
        let is_direct = grouping == Grouping::Direct;
        let source = move |context: &Context, _: &Tuple, out: &mut Output| {
            let (stream, tasks) = (context.stream(DEFAULT_STREAM)?, context.tasks_of("sink")?);
            for numbers in Vec::from_iter(0..COUNT).chunks(if batched { 100 } else { 1 }) {
                // A third of the tuples have one key.
                let keys = Vec::from_iter(numbers.iter().map(|number| if number % 3 == 0 { 0 } else { number % 100 }));
                let emit = if is_direct {
                    out.to(stream).task(tasks[numbers[0] as usize / 100 % TASKS])
                } else {
                    out.to(stream)
                };
                if batched {
                    emit.emit_batch(&Batch::new([numbers.to_vec().into(), keys.into()]))
                } else {
                    emit.emit((numbers[0], keys[0]))
                }
            }
            Ok(())
        };
        rig.bolt("source", source).input("numbers", Grouping::Shuffle);
        let (seen, sink) = rig.sink("sink");
        sink.parallelism(TASKS).input("source", grouping.clone());
        rig.run().unwrap();
        assert_eq!(rig.acked(), [0]);
        let mut reached = vec![Vec::new(); COUNT as usize];
        seen.sorted().into_iter().for_each(|(task, number)| reached[number as usize].push(task));
        reached
    })
}

fn loads(reached: &[Vec<usize>]) -> [usize; TASKS] {
    assert!(reached.iter().all(|tasks| tasks.len() == 1));
    std::array::from_fn(|task| reached.iter().filter(|tasks| tasks[0] == task).count())
}

fn tasks_by_key(reached: &[Vec<usize>]) -> BTreeMap<usize, BTreeSet<usize>> {
    let mut by_key = BTreeMap::<_, BTreeSet<_>>::new();
    reached.iter().enumerate().for_each(|(number, tasks)| {
        by_key.entry(if number % 3 == 0 { 0 } else { number % 100 }).or_default().extend(tasks)
    });
    by_key
}

#[test]
fn groupings_that_spread_give_each_tuple_to_one_task_and_each_task_some() {
    for grouping in [Grouping::Shuffle, Grouping::LocalOrShuffle] {
        assert!(
            deliveries(grouping.clone(), true).iter().all(|reached| loads(reached)
                .iter()
                .filter(|&&load| load > 0)
                .count()
                > 1)
        );
        assert!(deliveries(grouping, false).iter().all(|reached| loads(reached) == [1000; TASKS]));
    }
    assert!(
        deliveries(Grouping::None, true)
            .iter()
            .all(|reached| loads(reached).iter().all(|load| (800..1200).contains(load)))
    );
}

#[test]
fn a_key_has_one_task_or_with_partial_key_two_that_share_its_load() {
    let [tuples, batches] = deliveries(Grouping::fields(["key"]), true);
    assert_eq!(tuples, batches);
    assert!(tasks_by_key(&tuples).values().all(|tasks| tasks.len() == 1) && !loads(&tuples).contains(&0));
    for reached in deliveries(Grouping::partial_key(["key"]), true) {
        assert!(tasks_by_key(&reached).values().all(|tasks| tasks.len() <= 2));
        assert!(loads(&reached).iter().all(|&load| load < 1300), "{:?}", loads(&reached));
    }
}

#[test]
fn the_other_groupings_choose_exactly_these_tasks() {
    type Expected = fn(usize) -> Vec<usize>;
    let cases: [(Grouping, Expected); 5] = [
        (Grouping::All, |_| (0..TASKS).collect()),
        (Grouping::Global, |_| vec![0]),
        (Grouping::Fields(Vec::new()), |_| vec![0]),
        (Grouping::Direct, |number| vec![number / 100 % TASKS]),
        (Grouping::custom("multiples"), |number| (0..TASKS).filter(|task| number % (task + 2) == 0).collect()),
    ];
    for (grouping, expected) in cases {
        assert!(
            deliveries(grouping, true)
                .into_iter()
                .all(|reached| reached.into_iter().eq((0..COUNT as usize).map(expected)))
        );
    }
}

#[test]
fn values_of_any_type_arrive_as_they_were_emitted_on_their_own_stream() {
    let long = "é".repeat(50_000);
    let json = serde_json::json!([1, "one", 1.5, null, true, [1, ["a"]], {"a": {"b": 2}}, "", long, i64::MIN, "exactly 16 bytes"]);
    let values: Vec<Value> = serde_json::from_value(json).unwrap();
    let (mut rig, seen, sent) = (Rig::new(300, 1, false), Log::new(), values.clone());
    let source = move |context: &Context, tuple: &Tuple, out: &mut Output| {
        let number = tuple.int("number")?;
        out.to(context.stream("odd")?).emit((&sent[number as usize % sent.len()], number));
        Ok(())
    };
    rig.bolt("source", source).input("numbers", Grouping::Shuffle).stream("odd", ["value", "number"]);
    let (log, expected) = (seen.clone(), values.clone());
    let check = move |context: &Context, tuple: &Tuple, _: &mut Output| {
        let (kept, index) = (tuple.to_owned(), tuple.int("number")? as usize % expected.len());
        assert_eq!(
            (kept.value("value")?.to_owned(), kept.source_component(), kept.stream()),
            (expected[index].clone(), "source", "odd")
        );
        log.push((index, context.task_index()));
        Ok(())
    };
    rig.bolt("check", check).parallelism(5).input_stream("source", "odd", Grouping::fields(["value"]));
    rig.run().unwrap();
    assert_eq!((rig.acked().len(), BTreeSet::from_iter(seen.all()).len()), (300, values.len()));
}

#[test]
fn a_wrong_topology_is_refused_with_the_way_out() {
    type Spoil = fn(&mut Rig);
    let cases: [(Spoil, &str); 9] = [
        (
            |rig| _ = rig.relay("a").input("number", Grouping::Shuffle),
            "no component \"number\"; did you mean \"numbers\"?",
        ),
        (|rig| _ = rig.relay("a").input_stream("numbers", "odd", Grouping::Shuffle), "declares no stream \"odd\""),
        (|rig| _ = rig.relay("a").input("numbers", Grouping::fields(["kee"])), "did you mean \"key\"?"),
        (|rig| _ = rig.relay("numbers"), "two components"),
        (|rig| _ = rig.relay("__a"), "start with __"),
        (|rig| _ = rig.relay("a").parallelism(2000).input("numbers", Grouping::fields(["key"])), "from 1 to 1024"),
        (|rig| _ = rig.relay("a").window(WindowSpec::tumbling(5)), "does not work on windows"),
        (|rig| _ = rig.relay("a").input("numbers", Grouping::custom("mine")), "no grouping class \"mine\""),
        (|rig| _ = rig.topology.bolt("a", "Unknown"), "no bolt class \"Unknown\""),
    ];
    for (spoil, words) in cases {
        let mut rig = Rig::new(1, 1, false);
        spoil(&mut rig);
        assert!(
            matches!(rig.run(), Err(Error::Invalid(problem)) if problem.contains(words)),
            "{words}: {:?}",
            rig.run()
        );
    }
}

#[test]
fn a_topology_survives_serialisation() {
    let mut rig = Rig::new(1, 1, false);
    let window =
        WindowSpec::sliding(5, std::time::Duration::from_secs(1)).by(EventTime::of_field("key").late_stream("late"));
    rig.relay("a").input("numbers", Grouping::custom("mine")).weight(2).window(window).args([1, 2]);
    assert_eq!(serde_json::from_str::<Topology>(&serde_json::to_string(&rig.topology).unwrap()).unwrap(), rig.topology);
}
