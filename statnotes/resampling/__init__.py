"""The jackknife (chapter 9) and the bootstrap (chapter 21).

leave_one_out.py                    the jackknife of any statistic, and its result
fit_jackknife.py                    the leave-one-out fits of an MLE
schemes.py                          how resamples are drawn and refitted
fit_bootstrap.py, bootstrap.py      the bootstrap of an MLE, and its result
bootstrap_limits.py                 the percentile, studentised and BCa intervals
calibration.py                      the bootstrap likelihood-ratio test
"""

lazy from .bootstrap import Bootstrap
lazy from .calibration import BootstrapTest
lazy from .leave_one_out import Jackknife, jackknife
