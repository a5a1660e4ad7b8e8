//! Pages and plots of a selection's results, of the comparison of two outputs, of sweeps and of the tuner's searches.
//!
//! A page is one file, with no script and no link to any other. All text goes through `maud`, which escapes it.

mod compare;
mod comparison_page;
mod figures;
mod page;
mod plot;
mod prediction_page;
mod selection_page;
mod spectrum;
mod sweep;
mod sweep_page;
mod tuning_page;

pub use compare::{ColumnComparison, Comparison, CutComparison, Sample, compare};
pub use comparison_page::comparison_page;
pub use figures::{count, percent, rounded, with_error};
pub use prediction_page::{PredictionSweep, prediction_page};
pub use selection_page::selection_page;
pub use spectrum::spectrum_svg;
pub use sweep::{Sweep, SweepPoint};
pub use sweep_page::sweep_page;
pub use tuning_page::{findings, tuning_page};
