//! Compiles a descriptor and its cuts into vertices, and lays out the cut flow.

use std::collections::BTreeSet;

use super::{Counted, CutLine, Selection, Source, TrackFilter, Variant, Vertex};
use crate::cut::{self, Clause, Scope, Test};
use crate::{Decay, Particle, SelectionError, SyntaxError, Units};

pub(super) fn plan(descriptor: &str, sets: &[&[(String, String)]], units: Units) -> Result<Selection, SelectionError> {
    let cuts = &sets.concat();
    let decays = Decay::parse(descriptor).map_err(SelectionError::Decay)?;
    let present: BTreeSet<Particle> = decays.iter().flat_map(Decay::nodes).map(|node| node.particle).collect();
    let particles = cuts.iter().enumerate().map(|(index, (name, _))| {
        cut_particle(name, &present).map_err(|message| {
            let error = SyntaxError::new(name, 0..name.len(), message);
            SelectionError::Cut { index, particle: name.clone(), error }
        })
    });
    let set_of_each = sets.iter().enumerate().flat_map(|(set, cuts)| std::iter::repeat_n(set, cuts.len()));
    let particles = set_of_each.zip(particles).map(|(set, particle)| Ok((set, particle?))).collect::<Result<_, _>>()?;
    let columns_by_node = vec![BTreeSet::new(); decays[0].nodes().len()];
    let selection =
        Selection { decays: Vec::new(), vertices: Vec::new(), columns: Vec::new(), columns_by_node, lines: Vec::new() };
    let mut planner = Planner { cuts, particles, units, selection };
    planner.plan(&decays.iter().collect::<Vec<_>>())?;
    planner.check_unused_cuts(&decays)?;
    planner.note_columns(&decays)?;
    Ok(Selection { decays, ..planner.selection })
}

fn cut_particle(name: &str, present: &BTreeSet<Particle>) -> Result<Particle, String> {
    let particle = Particle::named(name.trim())?;
    if present.contains(&particle) || present.contains(&particle.conjugate()) {
        return Ok(particle);
    }
    let names: Vec<_> = present.iter().map(|particle| particle.name()).collect();
    Err(format!("the decay has no {particle}; its particles are {}", names.join(", ")))
}

struct Planner<'a> {
    cuts: &'a [(String, String)],
    /// The set and the particle of each cut.
    particles: Vec<(usize, Particle)>,
    units: Units,
    selection: Selection,
}

impl Planner<'_> {
    fn compile(&self, index: usize, subject: &Decay, columns: &mut Vec<String>) -> Result<Vec<Clause>, SelectionError> {
        let (particle, text) = &self.cuts[index];
        cut::compile(text, Scope { subject, units: self.units, columns }).map_err(|error| SelectionError::Cut {
            index,
            particle: particle.clone(),
            error,
        })
    }

    fn clauses_into(&self, subject: &Decay, columns: &mut Vec<String>) -> Result<Vec<Clause>, SelectionError> {
        let serves = |(set, particle)| {
            let has_own = self.particles.contains(&(set, subject.particle));
            particle == if has_own { subject.particle } else { subject.particle.conjugate() }
        };
        let indexes = (0..self.cuts.len()).filter(|&index| serves(self.particles[index]));
        Ok(indexes.map(|index| self.compile(index, subject, columns)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn clauses(&mut self, subject: &Decay) -> Result<Vec<Clause>, SelectionError> {
        let mut columns = std::mem::take(&mut self.selection.columns);
        let clauses = self.clauses_into(subject, &mut columns);
        self.selection.columns = columns;
        clauses
    }

    /// A cut on an antiparticle that the decay lacks, beside one on the particle, would do nothing.
    fn check_unused_cuts(&self, decays: &[Decay]) -> Result<(), SelectionError> {
        let occurs = |particle| decays.iter().flat_map(Decay::nodes).any(|node| node.particle == particle);
        let unused = |&(set, particle): &(usize, Particle)| {
            !occurs(particle) && self.particles.contains(&(set, particle.conjugate()))
        };
        let Some(index) = self.particles.iter().position(unused) else { return Ok(()) };
        let name = &self.cuts[index].0;
        let message =
            format!("the decay has no {name}, and its antiparticle has its own cut; remove this one or add CC");
        Err(SelectionError::Cut {
            index,
            particle: name.clone(),
            error: SyntaxError::new(name, 0..name.len(), message),
        })
    }

    fn note_columns(&mut self, decays: &[Decay]) -> Result<(), SelectionError> {
        for (position, node) in decays.iter().flat_map(|decay| decay.nodes().into_iter().enumerate()) {
            let mut read = Vec::new();
            self.clauses_into(node, &mut read)?;
            let Selection { columns, columns_by_node, .. } = &mut self.selection;
            columns_by_node[position].extend((0..columns.len()).filter(|&column| read.contains(&columns[column])));
        }
        Ok(())
    }

    fn line(&mut self, particle: &str, cut: &str) -> usize {
        self.selection.lines.push(CutLine { particle: particle.to_owned(), cut: cut.to_owned() });
        self.selection.lines.len() - 1
    }

    fn counted(&mut self, particle: &str, clauses: Vec<Clause>) -> Vec<Counted> {
        clauses.into_iter().map(|Clause { text, test }| Counted { test, line: self.line(particle, &text) }).collect()
    }

    /// Plans the vertex at one position of the descriptor, given what each variant has there.
    fn plan(&mut self, written: &[&Decay]) -> Result<(), SelectionError> {
        for position in (0..written[0].daughters.len()).filter(|&at| !written[0].daughters[at].is_track()) {
            self.plan(&written.iter().map(|decay| &decay.daughters[position]).collect::<Vec<_>>())?;
        }
        let mut seen = BTreeSet::new();
        let decays: Vec<Decay> =
            written.iter().map(|decay| decay.canonical().0).filter(|d| seen.insert(d.clone())).collect();
        let same = |vertex: &Vertex| vertex.variants.iter().map(|v| v.decay.clone()).collect::<BTreeSet<_>>() == seen;
        if self.selection.vertices.iter().any(same) {
            return Ok(());
        }
        let (filters, species) = self.filters(written)?;
        let mut vertex =
            Vertex { name: self.name(written[0]), events_line: 0, filters, sources: Vec::new(), variants: Vec::new() };
        let mut mothers: Vec<(Vec<Clause>, Variant)> = Vec::new();
        for decay in decays {
            let daughters = decay.daughters.iter().map(|daughter| {
                let source = self.source(daughter, &species);
                vertex.sources.iter().position(|known| *known == source).unwrap_or_else(|| {
                    vertex.sources.push(source);
                    vertex.sources.len() - 1
                })
            });
            let (daughters, clauses) = (daughters.collect(), self.clauses(&decay)?);
            let variant = self.variant(decay, daughters, clauses.clone(), &mothers);
            mothers.push((clauses, variant));
        }
        vertex.variants = mothers.into_iter().map(|(_, variant)| variant).collect();
        vertex.events_line = self.line("events", &format!("with a {}", written[0].particle));
        self.selection.vertices.push(vertex);
        Ok(())
    }

    /// The filters for a vertex's tracks, and the species that each serves.
    fn filters(&mut self, written: &[&Decay]) -> Result<(Vec<TrackFilter>, Vec<Vec<Particle>>), SelectionError> {
        let mut groups: Vec<(Vec<Particle>, Vec<Clause>)> = Vec::new();
        for track in written.iter().flat_map(|decay| &decay.daughters).filter(|daughter| daughter.is_track()) {
            if groups.iter().any(|(species, _)| species.contains(&track.particle)) {
                continue;
            }
            let clauses = self.clauses(track)?;
            match groups.iter_mut().find(|group| group.0 == [track.particle.conjugate()] && group.1 == clauses) {
                Some((species, _)) => species.push(track.particle),
                None => groups.push((vec![track.particle], clauses)),
            }
        }
        let filters = groups.into_iter().map(|(species, clauses)| {
            let label = species.iter().map(|particle| particle.name()).collect::<Vec<_>>().join(" ");
            let tests = self.counted(&label, clauses);
            let charge_lines = [(1, "charge > 0"), (-1, "charge < 0")].map(|(charge, text)| {
                species
                    .iter()
                    .find(|particle| particle.charge() == charge)
                    .map(|particle| self.line(particle.name(), text))
            });
            (TrackFilter { mass: species[0].mass(), tests, charge_lines }, species)
        });
        Ok(filters.unzip())
    }

    fn source(&self, daughter: &Decay, species: &[Vec<Particle>]) -> Source {
        let source = if daughter.is_track() {
            let filter = species.iter().position(|species| species.contains(&daughter.particle));
            filter.map(|filter| Source::Tracks { filter, side: usize::from(daughter.particle.charge() < 0) })
        } else {
            self.selection.vertices.iter().enumerate().find_map(|(vertex, Vertex { variants, .. })| {
                Some(Source::Candidates { vertex, variant: variants.iter().position(|v| v.decay == *daughter)? })
            })
        };
        source.expect("daughters are planned before their mother")
    }

    /// A variant is counted on the lines of an `earlier` one whose cuts read the same.
    fn variant(
        &mut self,
        decay: Decay,
        daughters: Vec<usize>,
        clauses: Vec<Clause>,
        earlier: &[(Vec<Clause>, Variant)],
    ) -> Variant {
        let texts = |clauses: &[Clause]| clauses.iter().map(|clause| clause.text.clone()).collect::<Vec<_>>();
        let twin = earlier.iter().find(|(theirs, _)| texts(theirs) == texts(&clauses)).map(|(_, variant)| variant);
        let (on_mass, mut clauses): (Vec<_>, Vec<_>) =
            clauses.into_iter().partition(|c| c.test.mass_window().is_some());
        let text = if on_mass.is_empty() { "any mass".to_owned() } else { texts(&on_mass).join(" & ") };
        let test = Test::All(on_mass.into_iter().map(|clause| clause.test).collect());
        let window = test.mass_window().expect("each part has a window");
        clauses.insert(0, Clause { text, test });
        let (tests, distinct_line) = match twin {
            Some(twin) => {
                let tests =
                    clauses.into_iter().zip(&twin.tests).map(|(clause, twin)| Counted { test: clause.test, ..*twin });
                (tests.collect(), twin.distinct_line)
            }
            None => (self.counted(decay.particle.name(), clauses), self.line(decay.particle.name(), "no track twice")),
        };
        Variant { decay, daughters, window, tests, distinct_line }
    }

    fn name(&self, decay: &Decay) -> String {
        let mut nouns: Vec<&str> = Vec::new();
        for noun in decay.daughters.iter().filter(|d| d.is_track()).filter_map(|track| track.particle.track_noun()) {
            if !nouns.contains(&noun) {
                nouns.push(noun);
            }
        }
        let verb = if decay.daughters.iter().all(Decay::is_track) { "Combine" } else { "Add" };
        let plain = match nouns.concat() {
            nouns if nouns.is_empty() => format!("Make{}", decay.particle.column_prefix()),
            nouns => format!("{verb}{nouns}s"),
        };
        let numbered = (2..).map(|number| format!("{plain}{number}"));
        let mut names = std::iter::once(plain.clone()).chain(numbered);
        names
            .find(|name| self.selection.vertices.iter().all(|vertex| vertex.name != *name))
            .expect("numbers do not run out")
    }
}
