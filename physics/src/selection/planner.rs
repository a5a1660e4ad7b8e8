//! Compiles a recipe into steps, and lays out the cut flow.

use std::collections::BTreeSet;

use super::finish::Finishing;
use super::targets::{Cut, Target, resolve, serving};
use super::{Counted, CutLine, Recipe, Selection, Source, Step, TrackFilter, Variant, Vertex, Work};
use crate::cut::{self, Clause, Remarks, Scope, Test};
use crate::descriptor::Places;
use crate::{Columns, Decay, FitModel, Section, SelectionError, Units};

type Planned<T> = Result<T, SelectionError>;

pub(super) fn plan(recipe: &Recipe, units: Units, columns: &mut Columns) -> Planned<Selection> {
    let parse = |apart: &[usize]| Decay::parse_apart(&recipe.decay, apart).map_err(SelectionError::of(Section::Decay));
    let (decays, places) = parse(&[])?;
    let sections =
        [(Section::Cuts, &recipe.cuts), (Section::AddedCuts, &recipe.added_cuts), (Section::Truth, &recipe.truth)];
    let sections = sections
        .into_iter()
        .map(|(section, cuts)| resolve(section, cuts, &decays, &places))
        .collect::<Planned<Vec<_>>>()?;
    let apart = sections
        .iter()
        .flatten()
        .filter_map(|cut| if let Target::Place(place @ 1..) = cut.target { Some(place) } else { None });
    let mut apart = Vec::from_iter(apart);
    // A cut that tells like daughters apart is tried both ways round, so that the order of the tracks does not matter.
    let (own_cuts, _) = parse(&apart)?;
    for (place, node) in
        own_cuts.iter().flat_map(|decay| decay.nodes().into_iter().enumerate()).filter(|(_, node)| !node.is_track())
    {
        let (_, named) = clauses(&sections, Some((node, place, &places)), units, &mut Columns::default())?;
        apart.extend(named.into_iter().filter(|&place| places.is_ambiguous[place]));
    }
    let (decays, _) = parse(&apart)?;
    let mut select = |sections| {
        Planner { sections, places: &places, units, columns, steps: Vec::new(), lines: Vec::new() }.select(&decays)
    };
    let mut selection = select(&sections[..2])?;
    selection.truth = (!recipe.truth.is_empty()).then(|| select(&sections[2..]).map(Box::new)).transpose()?;
    selection.finishing = Finishing::new(recipe, &mut selection, units, columns)?;
    selection.fit =
        FitModel::new(recipe.fit.clone().unwrap_or_default(), &selection).map_err(SelectionError::of(Section::Fit))?;
    Ok(selection)
}

struct Planner<'a> {
    sections: &'a [Vec<Cut<'a>>],
    places: &'a Places,
    units: Units,
    columns: &'a mut Columns,
    steps: Vec<Step>,
    lines: Vec<CutLine>,
}

/// A particle as one variant has it, and its place in the descriptor.
type Written<'a> = (&'a Decay, usize);

fn daughters((decay, place): Written) -> impl Iterator<Item = Written> {
    decay
        .daughters
        .iter()
        .scan(place + 1, |next, daughter| Some((daughter, std::mem::replace(next, *next + daughter.nodes().len()))))
}

/// The cuts on one particle or on the event, and the places that they single out.
fn clauses(
    sections: &[Vec<Cut>],
    subject: Option<(&Decay, usize, &Places)>,
    units: Units,
    columns: &mut Columns,
) -> Planned<(Vec<Clause>, Vec<usize>)> {
    let cuts = sections.iter().flat_map(|cuts| match subject {
        Some((decay, place, _)) => Vec::from_iter(serving(cuts, decay, place)),
        None => cuts.iter().filter(|cut| cut.target == Target::Event).collect(),
    });
    let (mut all, mut all_named) = (Vec::new(), Vec::new());
    for cut in cuts {
        let (clauses, Remarks { named, signed_id }) =
            cut::compile(cut.text, Scope { subject, units, columns }).map_err(|error| cut.error(error))?;
        let serves_conjugate = subject.is_some_and(|(decay, place, places)| match cut.target {
            Target::Particle(particle) => particle != decay.particle,
            _ => places.particles[place] != decay.particle,
        });
        signed_id.filter(|_| serves_conjugate).map_or(Ok(()), |error| Err(cut.error(error)))?;
        all.extend(clauses);
        all_named.extend(named);
    }
    Ok((all, all_named))
}

impl Planner<'_> {
    fn select(mut self, decays: &[Decay]) -> Planned<Selection> {
        let (on_events, _) = clauses(self.sections, None, self.units, self.columns)?;
        if !on_events.is_empty() {
            let tests = self.counted("events", on_events);
            self.add_step("FilterEvents".to_owned(), Work::Events(tests));
        }
        self.plan(&Vec::from_iter(decays.iter().map(|decay| (decay, 0))))?;
        let columns_by_place = self.columns_by_place(decays)?;
        let Self { places, steps, lines, .. } = self;
        let (decays, places, finishing) = (decays.to_vec(), places.clone(), Finishing::default());
        Ok(Selection {
            decays,
            places,
            steps,
            columns_by_place,
            lines,
            finishing,
            truth: None,
            fit: FitModel::default(),
        })
    }

    fn clauses(&mut self, (decay, place): Written) -> Planned<Vec<Clause>> {
        clauses(self.sections, Some((decay, place, self.places)), self.units, self.columns).map(|(clauses, _)| clauses)
    }

    fn columns_by_place(&self, decays: &[Decay]) -> Planned<Vec<Vec<(usize, String)>>> {
        let mut read = vec![Columns::default(); self.places.names.len()];
        for (place, node) in
            decays.iter().flat_map(|decay| decay.nodes().into_iter().enumerate()).filter(|(_, node)| node.is_track())
        {
            clauses(self.sections, Some((node, place, self.places)), self.units, &mut read[place])?;
        }
        let indexed = |name: String| Some((self.columns.of_tracks.iter().position(|known| *known == name)?, name));
        Ok(read.into_iter().map(|read| read.of_tracks.into_iter().filter_map(indexed).collect()).collect())
    }

    /// The lines of the step that is being planned, so far.
    fn own_lines(&self) -> usize {
        self.lines.len() - self.steps.iter().map(|step| step.lines).sum::<usize>()
    }

    fn line(&mut self, particle: &str, cut: &str) -> usize {
        self.lines.push(CutLine { particle: particle.to_owned(), cut: cut.to_owned() });
        self.own_lines() - 1
    }

    fn add_step(&mut self, name: String, work: Work) {
        self.steps.push(Step { name, lines: self.own_lines(), work });
    }

    fn counted(&mut self, particle: &str, clauses: Vec<Clause>) -> Vec<Counted> {
        clauses.into_iter().map(|Clause { text, test }| Counted { test, line: self.line(particle, &text) }).collect()
    }

    fn label(&self, decay: &Decay) -> String {
        decay
            .place
            .map_or(decay.particle.to_string(), |place| format!("{} ({})", decay.particle, self.places.names[place]))
    }

    /// Plans the vertex at one place of the descriptor, given what each variant has there.
    fn plan(&mut self, written: &[Written]) -> Planned<()> {
        for (number, _) in daughters(written[0]).enumerate().filter(|(_, (daughter, _))| !daughter.is_track()) {
            self.plan(&Vec::from_iter(written.iter().filter_map(|&mother| daughters(mother).nth(number))))?;
        }
        let mut seen = BTreeSet::new();
        let distinct = Vec::from_iter(
            written
                .iter()
                .map(|&written| (written, written.0.canonical().0))
                .filter(|(_, decay)| seen.insert(decay.clone())),
        );
        if self
            .steps
            .iter()
            .any(|step| BTreeSet::from_iter(step.variants().iter().map(|variant| variant.decay.clone())) == seen)
        {
            return Ok(());
        }
        let (filters, species) = self.filters(written)?;
        let (mut sources, mut mothers) = (Vec::new(), Vec::<(Vec<Clause>, Variant)>::new());
        for (written, decay) in distinct {
            let daughters = decay.daughters.iter().map(|daughter| {
                let source = self.source(daughter, &species);
                sources.iter().position(|known| *known == source).unwrap_or_else(|| {
                    sources.push(source);
                    sources.len() - 1
                })
            });
            let (daughters, clauses) = (daughters.collect(), self.clauses(written)?);
            let variant = self.variant(decay, daughters, clauses.clone(), &mothers);
            mothers.push((clauses, variant));
        }
        let variants = mothers.into_iter().map(|(_, variant)| variant).collect();
        self.line("events", &format!("with a {}", written[0].0.particle));
        self.add_step(name(written[0].0), Work::Vertex(Vertex { filters, sources, variants }));
        Ok(())
    }

    /// The filters for a vertex's tracks, and the tracks that each serves.
    fn filters(&mut self, written: &[Written]) -> Planned<(Vec<TrackFilter>, Vec<Vec<Decay>>)> {
        let mut groups: Vec<(Vec<Decay>, Vec<Clause>)> = Vec::new();
        for (track, place) in
            written.iter().flat_map(|&mother| daughters(mother)).filter(|(daughter, _)| daughter.is_track())
        {
            if groups.iter().any(|(species, _)| species.contains(track)) {
                continue;
            }
            let (clauses, conjugate) = (self.clauses((track, place))?, [track.conjugate()]);
            match groups.iter_mut().find(|group| group.0 == conjugate && group.1 == clauses) {
                Some((species, _)) => species.push(track.clone()),
                None => groups.push((vec![track.clone()], clauses)),
            }
        }
        let filters = groups.into_iter().map(|(species, clauses)| {
            let (last, first) = (self.label(&species[species.len() - 1]), species[0].particle);
            let tests = self.counted(&if species.len() == 1 { last } else { format!("{first} {last}") }, clauses);
            let charge_lines = [(1, "charge > 0"), (-1, "charge < 0")].map(|(charge, text)| {
                species
                    .iter()
                    .find(|track| track.particle.charge() == charge)
                    .map(|track| self.line(&self.label(track), text))
            });
            let particle = if first.charge() > 0 { first } else { first.conjugate() };
            (TrackFilter { particle, tests, charge_lines }, species)
        });
        Ok(filters.unzip())
    }

    fn source(&self, daughter: &Decay, species: &[Vec<Decay>]) -> Source {
        let source = if daughter.is_track() {
            let filter = species.iter().position(|species| species.contains(daughter));
            filter.map(|filter| Source::Tracks { filter, side: usize::from(daughter.particle.charge() < 0) })
        } else {
            self.steps.iter().enumerate().find_map(|(step, made)| {
                let variant = made.variants().iter().position(|variant| variant.decay == *daughter)?;
                Some(Source::Candidates { step, variant, decay: daughter.clone() })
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
        let window_and_pt = clauses
            .first()
            .and_then(|next| Some((next.test.pt_squared_min()?, test.squared_masses(window)?)))
            .map(|(least, exact)| (exact, least));
        clauses.insert(0, Clause { text, test });
        let (tests, distinct_line) = match twin {
            Some(twin) => {
                let tests =
                    clauses.into_iter().zip(&twin.tests).map(|(clause, twin)| Counted { test: clause.test, ..*twin });
                (tests.collect(), twin.distinct_line)
            }
            None => (self.counted(&self.label(&decay), clauses), self.line(&self.label(&decay), "no track twice")),
        };
        Variant { masses: decay.masses(), decay, daughters, window, window_and_pt, tests, distinct_line }
    }
}

fn name(decay: &Decay) -> String {
    let mut nouns: Vec<&str> = Vec::new();
    for noun in decay.daughters.iter().filter(|d| d.is_track()).filter_map(|track| track.particle.track_noun()) {
        if !nouns.contains(&noun) {
            nouns.push(noun);
        }
    }
    let verb = if decay.daughters.iter().all(Decay::is_track) { "Combine" } else { "Add" };
    if nouns.is_empty() {
        format!("Make{}", decay.particle.column_prefix())
    } else {
        format!("{verb}{}s", nouns.concat())
    }
}
