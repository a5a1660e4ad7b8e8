use gale_physics::Histogram;
use gale_test_support::for_seeds;

#[test]
fn the_spectrum_does_not_depend_on_the_order_or_the_parts() {
    for_seeds(50, |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (high, reach) = if seed % 2 == 0 { (Some(1300.0), 300.0) } else { (None, 10f64.powi(random.i32(1..6))) };
        let mut masses = Vec::from_iter((0..500).map(|_| 1000.0 + reach * random.f64().powi(4)));
        let (mut whole, mut merged) = (Histogram::new(1000.0, high), Histogram::new(1000.0, high));
        let weights = |masses: &[f64]| Vec::from_iter(masses.iter().map(|mass| mass.sin().powi(9)));
        whole.fill(&masses, Some(&weights(&masses)));
        random.shuffle(&mut masses);
        for some in masses.chunks(random.usize(1..100)) {
            let mut part = Histogram::new(1000.0, high);
            part.fill(some, Some(&weights(some)));
            merged.merge(part);
        }
        let (width, counts) = whole.rebinned(60, 1.0);
        assert_eq!((merged.rebinned(60, 1.0), merged.mean()), ((width, counts.clone()), whole.mean()));
        assert!((whole.mean().unwrap() - masses.iter().sum::<f64>() / 500.0).abs() < 1e-7);
        assert!(
            (whole.weights().unwrap().squares() - weights(&masses).iter().map(|weight| weight * weight).sum::<f64>())
                .abs()
                < 1e-9
        );
        for (bin, count) in counts.into_iter().enumerate() {
            assert_eq!(
                count.entries as usize,
                masses.iter().filter(|&mass| ((mass - 1000.0) / width) as usize == bin).count()
            );
        }
    });
}
