"""An unbinned fit of two Gaussians on an exponential: fit_with_iminuit.py MASSES.f64

Prints the value and the error of each peak's yield, mean and width, and then of the background's yield.
"""

import sys

import numpy as np
from iminuit import Minuit
from iminuit.cost import ExtendedUnbinnedNLL
from scipy.stats import norm

LOW, HIGH = 1820.0, 2050.0


def peak(mass, size, mean, width):
    return size * norm.pdf(mass, mean, width) / (norm.cdf(HIGH, mean, width) - norm.cdf(LOW, mean, width))


def model(mass, ds, ds_mean, ds_width, dplus, dplus_mean, dplus_width, background, slope):
    falling = background * slope * np.exp(-slope * (mass - LOW)) / -np.expm1(-slope * (HIGH - LOW))
    density = peak(mass, ds, ds_mean, ds_width) + peak(mass, dplus, dplus_mean, dplus_width) + falling
    return ds + dplus + background, density


masses = np.fromfile(sys.argv[1])
count = len(masses)
minuit = Minuit(ExtendedUnbinnedNLL(masses, model), count / 4, 1968, 8, count / 8, 1870, 8, count / 2, 0.003)
minuit.errors = [count / 100, 0.3, 0.3, count / 100, 0.3, 0.3, count / 100, 1e-4]
minuit.strategy, minuit.tol = 2, 1e-3
assert minuit.migrad().hesse().valid
print(*(f"{minuit.values[at]} {minuit.errors[at]}" for at in range(7)))
