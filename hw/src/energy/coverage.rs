//! Which meters give the power of some nodes, with none counted twice and no node left out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use serde::Serialize;

use super::{Moment, Nodes};
use crate::{Tally, Vitals};

/// The scope of a power model.
pub(crate) const ESTIMATE: &str = "estimate";

/// Some meters that can be added.
#[derive(Debug, Clone, Serialize)]
pub struct Coverage {
    /// Their types.
    pub source: String,
    /// What they cover of a node.
    pub scope: String,
    /// Whether they are power models, and nothing was measured.
    pub is_estimate: bool,
    /// All that are on them, which can be more than have taken part.
    pub nodes: Vec<String>,
    /// Each meter, and the node that reads it.
    #[serde(skip)]
    readers: BTreeMap<String, String>,
}

/// The names of the meters that a node is on.
fn meters_of<'a>(moment: &'a Moment, node: &'a Vitals) -> anyhow::Result<Vec<&'a String>> {
    ensure!(node.cores > 0, "it does not reply");
    let mut names = Vec::from_iter(&node.meters);
    for other in &node.metered_with {
        let theirs = moment.get(other).map(|other| &other.meters).filter(|meters| !meters.is_empty());
        names.extend(theirs.with_context(|| {
            format!("it shares the meters of {other}, which is not running or has none of its own")
        })?);
    }
    ensure!(!names.is_empty(), "gale.meters is empty");
    Ok(names)
}

impl Coverage {
    /// Fails with the reason if these `nodes` can have no figure.
    pub fn of(moment: &Moment, nodes: Nodes) -> anyhow::Result<Self> {
        let mut tallies = Vec::from_iter(
            moment
                .iter()
                .rev()
                .flat_map(|(node, vitals)| vitals.tallies.iter().map(move |(name, tally)| (name, (node, tally)))),
        );
        // Of several with one name the last stays, which is to be one that works.
        tallies.sort_by_key(|(_, (_, tally))| tally.scope.is_some());
        let (tallies, mut readers, mut kinds, mut scopes) =
            (BTreeMap::from_iter(tallies), BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        for node in nodes.map_or_else(|| Vec::from_iter(moment.keys()), Vec::from_iter) {
            let mut cover = || {
                for name in meters_of(moment, moment.get(node).context("it was not there all the time")?)? {
                    let &(reader, Tally { kind, scope, problem, .. }) =
                        tallies.get(name).context("its meter is not being read yet")?;
                    scopes.insert(scope.as_deref().with_context(|| problem.clone())?);
                    kinds.insert(&kind[..]);
                    readers.insert(name.clone(), reader.clone());
                }
                anyhow::Ok(())
            };
            if moment.len() > 1 || nodes.is_some() {
                cover().with_context(|| format!("{node} is not metered"))?
            } else {
                cover()?
            }
        }
        let scope = match Vec::from_iter(scopes)[..] {
            [scope] => scope.to_owned(),
            [one, other, ..] => bail!("meters of the scopes {one} and {other} cannot be added; keep one kind"),
            [] => bail!("no node has taken part"),
        };
        let is_on_them = |vitals| {
            meters_of(moment, vitals).is_ok_and(|names| names.into_iter().any(|name| readers.contains_key(name)))
        };
        let nodes = moment.iter().filter(|(_, vitals)| is_on_them(vitals)).map(|(node, _)| node.clone()).collect();
        Ok(Self { source: Vec::from_iter(kinds).join("+"), is_estimate: scope == ESTIMATE, scope, nodes, readers })
    }

    /// The mean power over some spans, each given as the moments at its ends, of so many `seconds` in all.
    pub(crate) fn watts_over(&self, spans: &[[&Moment; 2]], seconds: f64) -> anyhow::Result<f64> {
        let read_by = |reader: &String, name: &String| {
            let ends = spans.iter().map(|ends| ends.map(|moment| moment.get(reader)?.tallies.get(name)));
            let ends = ends.map(|[from, to]| Some([from?, to?])).collect::<Option<Vec<_>>>();
            ends.ok_or("is incomplete, since that node was not there all the time".to_owned())
                .and_then(|ends| Tally::watts_over(&ends, seconds))
        };
        let watts = |(name, reader): (&String, &String)| {
            // Nodes that have just started all read a meter that they share, and only one of them goes on.
            let mut others = spans.iter().take(1).flat_map(|[from, _]| from.keys());
            read_by(reader, name).or_else(|problem| {
                others
                    .find_map(|other| read_by(other, name).ok())
                    .with_context(|| format!("the meter of {reader} {problem}"))
            })
        };
        self.readers.iter().map(watts).sum()
    }

    /// Their power just before the `moment` that this is of.
    pub fn recent_watts(&self, moment: &Moment) -> Option<f64> {
        self.readers.iter().map(|(name, reader)| moment.get(reader)?.tallies.get(name)?.recent_watts).sum()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shared_meter_counts_as_read_by_the_node_that_went_on() {
        let moment = |readers: &[&str], seconds: u64| {
            let mut tally = json!(Tally::default());
            for (field, value) in [("seconds", seconds), ("updates", seconds), ("joules", 7 * seconds)] {
                tally[field] = value.into();
            }
            let mut tally: Tally = serde_json::from_value(tally).unwrap();
            tally.scope = Some("wall".into());
            Moment::from_iter(["a", "b"].map(|node| {
                let tallies = readers.contains(&node).then(|| ("plug".into(), tally.clone())).into_iter().collect();
                (node.to_owned(), Vitals { cores: 1, meters: vec!["plug".into()], tallies, ..Vitals::default() })
            }))
        };
        let start = moment(&["a", "b"], 0);
        let watts = |last| Coverage::of(&start, None).unwrap().watts_over(&[[&start, &moment(last, 20)]], 20.0).ok();
        assert_eq!(
            [watts(&["a"]), watts(&["b"]), watts(&["a", "b"]), watts(&[])],
            [Some(7.0), Some(7.0), Some(7.0), None]
        );
    }
}
