//! A file's graph alone, whatever classes it names.

use gale_engine::{Config, DEFAULT_STREAM, Grouping, Kind, Topology, suggestion};

use crate::file::{GroupingType, Placed, StreamDef};
use crate::{Error, Flux};

impl Flux {
    /// Its components, their parallelism and their groupings, for a topology that need not be able to run here. There
    /// is none if it has a selection, which brings components of its own.
    pub fn outline(&self, config: Config, tasks_max: Option<usize>) -> Result<Option<Topology>, Error> {
        if self.spouts.iter().any(|spout| spout.it.class_name == crate::elpaco::SPOUT) {
            return Ok(None);
        }
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        let mut topology = Topology { config, ..Topology::new(name) };
        let all = self
            .spouts
            .iter()
            .map(|spout| (&spout.it, Kind::Spout))
            .chain(self.bolts.iter().map(|bolt| (&bolt.it, Kind::Bolt)));
        for (object, kind) in all.filter(|(object, kind)| {
            *kind == Kind::Spout || self.streams.iter().any(|stream| stream.it.to == object.id)
        }) {
            let class = if crate::java::is_shell(object) { gale_multilang::SHELL_BOLT } else { &object.class_name };
            let component = topology.bolt(&object.id, class);
            component.kind = kind;
            object.size(component, None, tasks_max);
        }
        for stream @ Placed { it: StreamDef { from, to, grouping, .. }, .. } in &self.streams {
            let ids = Vec::from_iter(topology.components.iter().map(|component| &component.id));
            if let Some(unknown) = [from, to].into_iter().find(|id| !ids.contains(id)) {
                return Err(stream.error(format!(
                    "no spout, and no bolt with an input, is called {unknown:?}; {}",
                    suggestion(unknown, ids)
                )));
            }
            let custom = grouping.custom_class.as_ref().and_then(|class| class.storm_class()).unwrap_or_default();
            let (name, fields) =
                (grouping.stream_id.as_deref().unwrap_or(DEFAULT_STREAM), grouping.args.clone().unwrap_or_default());
            let grouping = match grouping.r#type {
                GroupingType::Shuffle => Grouping::Shuffle,
                GroupingType::LocalOrShuffle => Grouping::LocalOrShuffle,
                GroupingType::Fields => Grouping::Fields(fields),
                GroupingType::All => Grouping::All,
                GroupingType::Global => Grouping::Global,
                GroupingType::Custom if custom == "PartialKeyGrouping" => Grouping::PartialKey(fields),
                GroupingType::Custom if crate::build::SHUFFLES.contains(&custom) => Grouping::Shuffle,
                GroupingType::None | GroupingType::Direct | GroupingType::Custom => Grouping::None,
            };
            topology.component_mut(to).map_err(|error| stream.error(error))?.input_stream(from, name, grouping);
        }
        Ok(Some(topology))
    }
}
