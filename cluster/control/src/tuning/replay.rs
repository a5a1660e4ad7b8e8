//! Tunes on a table of measurements, by looking each trial up.

use std::collections::HashMap;

use anyhow::{Context, anyhow, ensure};
use gale_scheduler::Condition;
use gale_scheduler::tuner::{Anatomy, Config, Domain, Metrics, Space, Target};

use crate::sheet::Sheet;

/// For each configuration: the sum of each metric, and the rows that have it.
pub struct Replay {
    rows: HashMap<Config, HashMap<String, (f64, f64)>>,
    /// If it is known which topology they are of: the settings that it has, and its anatomy.
    pub topology: Option<(Config, Anatomy)>,
}

impl Replay {
    /// `text` is CSV with a header. The columns that are `measured` are its metrics, and all others its settings.
    pub fn read(text: &str, measured: &[&str], constraints: Vec<Condition>) -> anyhow::Result<(Self, Space)> {
        let (mut sheet, mut spellings) = (Sheet::open(text.as_bytes(), measured)?, HashMap::new());
        let (mut rows, mut configs) = (HashMap::<_, HashMap<_, (f64, f64)>>::new(), Vec::new());
        while let Some(row) = sheet.row()? {
            let (mut config, mut figures) = (Config::new(), Vec::new());
            // A column without a name has the numbers of the rows, or nothing.
            for (column, (name, spelling)) in
                sheet.names.iter().zip(&row.cells).enumerate().filter(|it| !it.1.0.is_empty())
            {
                if measured.contains(&&name[..]) {
                    figures.extend(sheet.measurement(&row, column)?.map(|figure| (name, figure)));
                } else {
                    // They may be versions, such as 1.1 and 1.10.
                    let cell = sheet.setting(spelling);
                    let first = spellings.entry((column, cell.clone())).or_insert_with(|| spelling.to_owned());
                    ensure!(
                        first == spelling || !cell.is_f64(),
                        "line {}: {name} is {spelling}, and {first} above; spell them alike, or put a letter before each",
                        row.line
                    );
                    config.insert(name.clone(), cell);
                }
            }
            configs.extend((!rows.contains_key(&config)).then(|| config.clone()));
            let sums = rows.entry(config).or_default();
            for (name, figure) in figures {
                let (sum, count) = sums.entry(name.clone()).or_default();
                (*sum, *count) = (*sum + figure, *count + 1.0);
            }
        }
        let settings = configs.first().context("it has no rows")?.keys();
        let settings = Vec::from_iter(
            settings.map(|name| (name.clone(), Domain::listing(configs.iter().map(|it| it[name].clone())))),
        );
        for (name, domain) in settings.iter().filter(|_| settings.len() > 1 && configs.len() > 20) {
            if matches!(domain, Domain::Listed(values) if 2 * values.len() > configs.len()) {
                tracing::warn!(
                    "{name} differs in most rows, and is taken for a setting; if it was measured, pass --ignore {name}"
                );
            }
        }
        let mut space = Space::new(settings, constraints).map_err(|problem| anyhow!(problem))?;
        space.keep(configs.iter());
        Ok((Self { rows, topology: None }, space))
    }
}

impl Target for Replay {
    fn measure(&mut self, config: &Config, _: Option<&Metrics>) -> Result<Metrics, String> {
        Ok(self.rows[config].iter().map(|(name, (sum, count))| (name.clone(), sum / count)).collect())
    }

    fn is_noisy(&self) -> bool {
        false
    }

    fn advice(&self) -> Option<Config> {
        self.topology.as_ref().map(|topology| topology.0.clone())
    }

    fn anatomy(&self) -> Option<&Anatomy> {
        self.topology.as_ref().map(|topology| &topology.1)
    }
}
