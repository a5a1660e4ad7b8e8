//! What `gale predict` is asked about, and its model for any values.

use anyhow::{Context, anyhow};
use gale_engine::{Registry, suggestion};
use gale_flux::Conf;
use gale_scheduler::model::{Design, Model, Network, Value, uml};

use crate::nodes::Nodes;
use crate::settings::Settings;
use crate::topology::TopologyArgs;
use crate::{Usage, profile};

pub(super) type Values = [(String, Value)];

enum Source {
    Uml(String),
    Design(Design, Box<Settings>),
}

pub(super) struct Subject {
    pub name: String,
    source: Source,
    nodes: Option<Nodes>,
    network: Network,
}

impl Subject {
    pub fn read(
        args: &TopologyArgs,
        nodes: Option<Nodes>,
        network: Network,
        conf: Conf,
        own: Registry,
    ) -> anyhow::Result<Self> {
        let path = &args.topology;
        let with_costs =
            |design, settings: Settings| anyhow::Ok(Source::Design(settings.costs.apply(design)?, Box::new(settings)));
        let source = match &path.extension().unwrap_or_default().to_string_lossy().to_lowercase()[..] {
            "uml" | "xmi" | "xml" if nodes.is_some() => {
                return Err(Usage("a UML model has its own hosts; drop --nodes".to_owned()).into());
            }
            "uml" | "xmi" | "xml" => Source::Uml(gale_flux::read_text(path, profile::FILE_BYTES_MAX)?),
            "json" => with_costs(profile::read(path)?, Settings::new(&conf, None, true)?)?,
            _ => args.design(conf, own).and_then(|(design, settings)| with_costs(design, settings))?,
        };
        Ok(Self { name: path.display().to_string(), source, nodes, network })
    }

    fn of_uml(&self, text: &str, values: &Values) -> anyhow::Result<(Model, Option<f64>)> {
        let number = |(name, value): &(String, Value)| {
            Ok((name.clone(), value.number().map_err(|problem| Usage(format!("{name}: {problem}")))?))
        };
        let values = values.iter().map(number).collect::<Result<uml::Variables, Usage>>()?;
        let (mut model, known) = uml::read(text, &values).map_err(|problem| anyhow!("{}: {problem}", self.name))?;
        // A model's tools list variables that it does not use, and people set those too.
        for name in values.keys().filter(|&name| !known.contains(name) && name != "rate") {
            match text.contains(&format!("${name}<")) {
                true => tracing::warn!("{name} has no effect on it"),
                false => {
                    return Err(
                        Usage(format!("{} has no variable {name}; {}", self.name, suggestion(name, &known))).into()
                    );
                }
            }
        }
        if self.network.link_rate.is_some() && !values.contains_key("tuple_bytes") {
            return Err(
                Usage("a link needs the size of a tuple; give it with --set tuple_bytes=BYTES".to_owned()).into()
            );
        }
        model.network.link_rate = self.network.link_rate.or(model.network.link_rate);
        model.network.latency_secs = self.network.latency_secs.max(model.network.latency_secs);
        Ok((model, values.get("rate").copied().filter(|_| !known.iter().any(|name| name == "rate"))))
    }

    fn of_design(
        &self,
        mut design: Design,
        settings: &Settings,
        values: &Values,
    ) -> anyhow::Result<(Model, Option<f64>)> {
        let (mut rate, mut count) = (None, None);
        for (name, value) in values {
            let named = |problem| format!("{name}: {problem}");
            match &name[..] {
                "rate" => value.number().map(|number| rate = Some(number)).map_err(named),
                "nodes" if self.nodes.is_none() => Err(named("say which kind with --nodes".to_owned())),
                "nodes" => value.count().map(|number| count = Some(number)).map_err(named),
                _ => design.set(name, value),
            }
            .map_err(Usage)?;
        }
        // A spout that has neither a rate nor a time is complete with its share of the whole.
        let spouts = design.components.iter_mut().filter(|role| rate.is_some() && role.inputs.is_empty());
        spouts
            .filter(|spout| spout.rate.is_none())
            .for_each(|spout| spout.rate = Some(spout.measured.map_or(1.0, |measured| measured.throughput)));
        let model = match &self.nodes {
            None => design.alone(self.network),
            Some(nodes) => {
                let nodes = nodes.all(count, design.speed.unwrap_or(1.0))?;
                gale_control::model::place(
                    &design,
                    &settings.placement,
                    &nodes,
                    &settings.cluster.strategy.unwrap_or_default(),
                )
                .and_then(|tasks| design.on(&nodes, tasks, self.network))
            }
        };
        Ok((model.map_err(|problem| anyhow!(problem)).context(self.name.clone())?, rate))
    }

    /// Later values win.
    pub fn model(&self, values: &Values) -> anyhow::Result<Model> {
        let (mut model, rate) = match &self.source {
            Source::Uml(text) => self.of_uml(text, values)?,
            Source::Design(design, settings) => self.of_design(design.clone(), settings, values)?,
        };
        rate.into_iter().for_each(|rate| model.offer(rate));
        Ok(model)
    }
}
