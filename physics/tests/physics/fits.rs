//! Fits of toy spectra: against their true values, and against iminuit.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;
use gale_physics::{Background, Estimate, Fit, FitModel, FitSpec, PeakSpec, Shape};
use gale_test_support::python;

const RANGE: [f64; 2] = [1820.0, 2050.0];
const DS: f64 = 1968.35;
const DPLUS: f64 = 1869.66;

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

/// About `mean` values from `draw`, a Poisson number of them, of which those within the range are kept.
fn sample(random: &mut Rng, mean: f64, draw: impl Fn(&mut Rng) -> f64) -> Vec<f64> {
    let (mut values, mut time) = (Vec::new(), -(1.0 - random.f64()).ln());
    while time < mean {
        values.extend(Some(draw(random)).filter(|value| (RANGE[0]..RANGE[1]).contains(value)));
        time -= (1.0 - random.f64()).ln();
    }
    values
}

fn falling(random: &mut Rng) -> f64 {
    RANGE[0] - 300.0 * (1.0 - random.f64() * (1.0 - ((RANGE[0] - RANGE[1]) / 300.0).exp())).ln()
}

fn toy(random: &mut Rng, [ds, dplus, background]: [f64; 3]) -> Vec<f64> {
    let ds = sample(random, ds, |random| DS + 0.4 + 7.0 * normal(random));
    let dplus = sample(random, dplus, |random| DPLUS - 0.3 + 6.0 * normal(random));
    [ds, dplus, sample(random, background, falling)].concat()
}

fn fit(peaks: Vec<PeakSpec>, background: Background, masses: &[f64], weights: Option<&[f64]>) -> Fit {
    let range = Some(RANGE.map(|bound| format!("{bound} MeV")));
    let model = FitModel::of_spec(&FitSpec { range, peaks, background, ..FitSpec::default() }).unwrap();
    let mut histogram = model.histogram();
    model.fill(&mut histogram, masses, weights);
    model.fit(&histogram)
}

fn fit_both(masses: &[f64], weights: Option<&[f64]>) -> Fit {
    fit(["D_s+", "D+"].map(|name| PeakSpec::Particle(name.into())).into(), Background::Exponential, masses, weights)
}

/// Each peak's yield, mean and width, and then the background's yield.
fn estimates(fit: &Fit) -> Vec<Estimate> {
    assert!(fit.converged, "{:?}", fit.problem);
    fit.peaks.iter().flat_map(|peak| [peak.size, peak.mean, peak.width]).chain(fit.background_yield).collect()
}

#[test]
fn pulls_over_200_toys_have_mean_0_and_width_1_with_and_without_weights() {
    const TOYS: usize = 200;
    for mean_weight in [None, Some(0.02)] {
        let (random, scale) = (&mut Rng::with_seed(1), mean_weight.unwrap_or(1.0));
        let truth = [1500.0 * scale, DS + 0.4, 7.0, 800.0 * scale, DPLUS - 0.3, 6.0, 8000.0 * scale];
        let pulls = Vec::from_iter((0..TOYS).map(|_| {
            let masses = toy(random, [1500.0, 800.0, 8000.0]);
            let weights =
                mean_weight.map(|mean| Vec::from_iter(masses.iter().map(|_| mean * (4.0 * random.f64() - 1.0))));
            let fit = fit_both(&masses, weights.as_deref());
            Vec::from_iter(estimates(&fit).iter().zip(truth).map(|(found, truth)| (found.value - truth) / found.error))
        }));
        for parameter in 0..truth.len() {
            let mean = pulls.iter().map(|pulls| pulls[parameter]).sum::<f64>() / TOYS as f64;
            let width =
                (pulls.iter().map(|pulls| (pulls[parameter] - mean).powi(2)).sum::<f64>() / (TOYS - 1) as f64).sqrt();
            println!("weights {mean_weight:?}, parameter {parameter}: mean {mean:.3}, width {width:.3}");
            // Three errors, since there are 28 figures.
            assert!(
                mean.abs() < 3.0 / (TOYS as f64).sqrt() && (width - 1.0).abs() < 3.0 / (2.0 * TOYS as f64).sqrt(),
                "{parameter}: {mean}, {width}"
            );
        }
    }
}

#[test]
fn yields_and_errors_agree_with_iminuits_unbinned_fit() {
    for (seed, sizes) in
        [[1500.0, 800.0, 8000.0], [120.0, 70.0, 300.0], [30_000.0, 9000.0, 40_000.0]].into_iter().enumerate()
    {
        let (masses, file) = (toy(&mut Rng::with_seed(seed as u64), sizes), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, Vec::from_iter(masses.iter().flat_map(|mass| mass.to_le_bytes()))).unwrap();
        let Some(theirs) = python("fit_with_iminuit.py", "iminuit, numpy, scipy", &[&file.path()]) else { return };
        let theirs = Vec::from_iter(theirs.split_whitespace().map(|number| number.parse::<f64>().unwrap()));
        assert_eq!(theirs.len(), 14);
        for (ours, theirs) in estimates(&fit_both(&masses, None)).iter().zip(theirs.chunks(2)) {
            println!("{ours:?} {theirs:?}");
            assert!(
                (ours.value - theirs[0]).abs() < 0.05 * theirs[1] && (ours.error / theirs[1] - 1.0).abs() < 0.01,
                "{ours:?} {theirs:?}"
            );
        }
    }
}

#[test]
fn each_shape_finds_the_peak_that_was_drawn_from_it() {
    type Offset<'a> = &'a dyn Fn(&mut Rng) -> f64;
    type Draw = fn(&mut Rng) -> f64;
    let cauchy: Draw = |random| 0.5 * (PI * (random.f64() - 0.5)).tan();
    // A tail from 1.5 sigma on that falls as the third power holds this share.
    let crystal_ball: Draw = |random| match random.f64() < 0.3247 / (0.3247 + 2.3392) {
        true => 0.5 - 2.0 / (1.0 - random.f64()).sqrt(),
        false => std::iter::repeat_with(|| normal(random)).find(|&z| z > -1.5).unwrap(),
    };
    let rising: Draw = |random| RANGE[0] + 230.0 * random.f64().powf(1.0 / 1.6);
    let sloping: Draw = |random| RANGE[0] + 230.0 * if random.bool() { random.f64() } else { random.f64().sqrt() };
    let cases: [(Shape, Offset, Background, Draw); 5] = [
        (
            Shape::DoubleGaussian,
            &|random| normal(random) * if random.f64() < 0.6 { 5.0 } else { 12.0 },
            Background::Linear,
            sloping,
        ),
        (Shape::CrystalBall, &|random| 5.0 * crystal_ball(random), Background::Exponential, falling),
        (Shape::BreitWigner, &|random| 5.0 * cauchy(random), Background::Cubic, falling),
        (Shape::Voigtian, &|random| 5.0 * normal(random) + 8.0 * cauchy(random), Background::Quadratic, sloping),
        (Shape::Gaussian, &|random| 5.0 * normal(random), Background::Threshold, rising),
    ];
    for (shape, offset, background, other) in cases {
        let random = &mut Rng::with_seed(2);
        let signal = sample(random, 20_000.0, |random| DS + offset(random));
        let peak =
            PeakSpec::Detailed { name: "D_s+".into(), mass: None, shape: Some(shape), width: Some("8 MeV".into()) };
        let fit = fit(vec![peak], background, &[signal.clone(), sample(random, 30_000.0, other)].concat(), None);
        for (found, truth) in estimates(&fit).iter().zip([signal.len() as f64, DS, 5.0]) {
            assert!(
                (found.value - truth).abs() < 3.0 * found.error && found.error < 0.03 * truth,
                "{shape:?}: {found:?} for {truth}"
            );
        }
        assert!(!fit.is_poor && fit.ndf > Some(100), "{shape:?}: {:?}", fit.chi2);
    }
}

#[test]
fn a_missing_peak_is_tied_a_missing_background_is_dropped_and_nonsense_has_no_yield() {
    let random = &mut Rng::with_seed(3);
    let alone = fit_both(&toy(random, [0.0, 900.0, 5000.0]), None);
    assert!(
        alone.peaks[0].is_tied
            && alone.peaks[0].size.value.abs() < 3.0 * alone.peaks[0].size.error
            && !alone.peaks[1].is_tied,
        "{alone:?}"
    );
    let pure = toy(random, [2000.0, 500.0, 0.0]);
    let fit = fit_both(&pure, None);
    assert_eq!(
        (fit.background, (fit.peaks[0].size.value + fit.peaks[1].size.value).round()),
        (Background::None, pure.len() as f64)
    );
    assert!(fit_both(&[DS; 5000], None).problem.unwrap().contains("too narrow"));
    for masses in [vec![], vec![DS; 5], vec![DS; 5000], sample(random, 5000.0, |random| 1920.0 + 3.0 * normal(random))]
    {
        let fit = fit_both(&masses, None);
        assert!(
            !fit.converged && fit.peaks.is_empty() && fit.background_yield.is_none() && fit.problem.is_some(),
            "{fit:?}"
        );
    }
}

#[test]
fn shapes_that_the_spectrum_cannot_fix_give_way_to_plainer_ones_and_background_is_never_signal() {
    gale_test_support::for_seeds(12, |seed| {
        let random = &mut Rng::with_seed(seed);
        for (shape, background) in
            [(Shape::DoubleGaussian, 1000.0), (Shape::CrystalBall, 150.0), (Shape::Gaussian, 2.0)]
        {
            let peak = PeakSpec::Detailed { name: "D_s+".into(), mass: None, shape: Some(shape), width: None };
            let signal = toy(random, [2000.0, 0.0, 0.0]);
            let masses = [signal.clone(), toy(random, [0.0, 0.0, background])].concat();
            let size = estimates(&fit(vec![peak], Background::Exponential, &masses, None))[0];
            assert!(
                (size.value - signal.len() as f64).abs() < 2.0 * size.error.min(100.0),
                "{seed} {shape:?}: {size:?}"
            );
        }
        let clean = toy(random, [500.0, 0.0, 0.0]);
        let sizes = estimates(&fit_both(&clean, None));
        assert!((sizes[0].value - clean.len() as f64).abs() < 3.0 && sizes[3].value.abs() < 1.0, "{sizes:?}");
    });
    let false_peaks =
        (0..100).filter(|&seed| fit_both(&toy(&mut Rng::with_seed(seed), [0.0, 0.0, 2000.0]), None).converged).count();
    assert!(false_peaks <= 2, "{false_peaks}");
}

#[test]
fn the_range_of_a_fitted_expression_ends_at_a_cut_on_it() {
    let (of, range) = (Some("M - CHILD(1, M)".to_owned()), Some(["139 MeV", "170 MeV"].map(String::from)));
    let peaks = vec![PeakSpec::Detailed { name: "D*".into(), mass: Some("145 MeV".into()), shape: None, width: None }];
    let mut recipe = crate::fixture::recipe("[D*+ -> (D0 -> K- pi+) pi+]CC", &[("D*+", "M - CHILD(1, M) < 0.16 GeV")]);
    recipe.fit = Some(FitSpec { of, range, peaks, ..FitSpec::default() });
    let selection = gale_physics::Selection::new(&recipe, Default::default(), &mut Default::default()).unwrap();
    assert_eq!(selection.fit().fit(&selection.fit().histogram()).range, [139.0, 160.0]);
}
