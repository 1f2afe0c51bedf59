"""What a monitor found, for people: in the terminal, as a page, as plots, and as CSV or JSON."""

from tefd_bayes.report.build import build_report
from tefd_bayes.report.findings import Finding
from tefd_bayes.report.report import Report

__all__ = ["Finding", "Report", "build_report"]
