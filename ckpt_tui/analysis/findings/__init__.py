"""Findings. A new one is a function in one of these modules, named in its RULES."""

from ckpt_tui.analysis.findings import checkpoints, deployment, sources, store
from ckpt_tui.analysis.findings.case import Case
from ckpt_tui.model.finding import SEVERITIES, Finding

RULES = (*store.RULES, *deployment.RULES, *checkpoints.RULES, *sources.RULES)


def findings_of(case: Case) -> list[Finding]:
    """Worst first."""
    found = [finding for rule in RULES for finding in rule(case)]
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
