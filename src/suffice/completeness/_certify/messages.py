"""The verdict on a calibrated rule, and the findings about what its guarantee leaves out."""

from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, percent, pluralize, quoted
from suffice.completeness._candidates import Candidates
from suffice.completeness._certify.calibrate import Calibrated
from suffice.completeness._certify.columns import unique_text
from suffice.completeness._certify.outcomes import CalibrationFigures
from suffice.completeness._certify.result import FEATURISE, DecisionOutcome
from suffice.completeness._certify.shortfall import Shortfall, shortfall
from suffice.completeness._constant import rival_constant
from suffice.completeness._groups import Grouping
from suffice.completeness._labelled import LabelledData
from suffice.completeness._risks import guarantee_text
from suffice.stats._binomial import binom_cdf
from suffice.stats._risks import MissRate, Precision, Risk, RiskTargets

_SHARE_TO_MENTION = 0.2


class Wording:
    def __init__(
        self,
        candidates: Candidates,
        rows: LabelledData,
        calibrated: Calibrated,
        outcomes: CalibrationFigures,
        limits: RiskTargets,
        by: Grouping | None,
    ) -> None:
        self._candidates, self._rows, self._calibrated = candidates, rows, calibrated
        self._outcomes, self._limits, self._by = outcomes, limits, by
        self._action = candidates.action.text
        everything = range(len(rows.inputs))
        self._evidence = set(by.evidence_among(everything) if by else everything)
        self._texts = [position for position in unique_text(rows) if position in self._evidence]
        self._constant = rival_constant(calibrated.decisions, calibrated.calibration.codes, limits)

    def shortfall(self) -> Shortfall:
        if len(self._texts) == len(self._evidence):
            return Shortfall("evidence-needs-features")
        return shortfall(self._calibrated, self._rows, self._limits, self._by)

    def verdict(self, lack: Shortfall | None) -> str:
        names, clustered, outcomes = self._candidates.names, bool(self._candidates.cluster), self._outcomes
        by = names[self._by.position] if self._by else None
        clause = guarantee_text(self._limits, self._action, self._rows.actions, by)
        if lack is not None:
            have = self._calibrated.fitting_rows + len(self._calibrated.calibration)
            return lack.verdict(clause, have, "cluster" if clustered else "row", [names[text] for text in self._texts])
        decided = f"about {percent(outcomes.decided_fraction)} of new candidates"
        decided += " (a random row of each new cluster)" if clustered else ""
        if self._constant is not None:
            return (
                f"The rule is no better than calling every candidate {self._value(self._constant.code)}, though it "
                f"meets the limits: it decides {decided}, and {clause}."
            )
        calls, groups = self._never_decided()
        caveats = [f"no candidate is called {join_names(calls)}"] if calls else []
        if groups:
            caveats.append(f"nothing is decided in {len(groups):,} of the {len(outcomes.groups):,} groups")
        if (worst := self._worst_decision()) is not None:
            caveats.append(
                f"of {pluralize(worst.rows, 'calibration row')} called {format_value(worst.decision)}, "
                f"{percent(worst.error)} were wrong"
            )
        but = f"; but {', and '.join(caveats)}" if caveats else ""
        return f"The evidence suffices to decide {decided}: {clause}{but}."

    def findings(self) -> list[Finding]:
        return [*self._no_better(), *self._often_wrong(), *self._often_missed(), *self._undecided(), *self._unread()]

    def _value(self, code: int) -> str:
        return format_value(self._rows.actions[code])

    def _limited(self, kind: type[Risk]) -> list[int]:
        return [risk.action for risk in self._limits.risks if isinstance(risk, kind) and risk.action is not None]

    def _no_better(self) -> list[Finding]:
        return [self._constant.finding(self._action, self._rows.actions)] if self._constant else []

    def _worst_decision(self) -> DecisionOutcome | None:
        """A decision without a limit of its own that is often wrong, and clearly more so than the pooled rate."""
        made, limited = self._outcomes.by_decision, self._limited(Precision)
        pooled, level = self._outcomes.error_among_decided or 0.0, self._limits.level / len(made)
        often_wrong = [
            each
            for code, each in enumerate(made)
            if code not in limited
            and (each.error or 0) >= _SHARE_TO_MENTION
            and binom_cdf(each.rows - each.wrong, each.rows, 1 - pooled) <= level
        ]
        return max(often_wrong, key=lambda each: each.wrong, default=None)

    def _often_wrong(self) -> list[Finding]:
        if (worst := self._worst_decision()) is None:
            return []
        value = format_value(worst.decision)
        message = (
            f"The rule called {pluralize(worst.rows, 'calibration row')} {value}, and {percent(worst.error)} of them "
            f"were wrong, against {percent(self._outcomes.error_among_decided)} of all decisions. The guarantee allows "
            f"that. If you act on that decision, add --precision {value}=RATE."
        )
        return [Finding("decision-often-wrong", message, "warning", {"decision": worst.decision, "rate": worst.error})]

    def _often_missed(self) -> list[Finding]:
        """A low overall error can hide that most candidates of a rare action are decided wrongly."""
        outcomes, limited = self._outcomes.by_action, self._limited(MissRate)
        shares = {
            code: outcome.decided_wrongly / outcome.rows
            for code, outcome in enumerate(outcomes)
            if outcome.rows and code not in limited
        }
        worst = max(shares, key=lambda code: shares[code], default=None)
        if worst is None or shares[worst] < _SHARE_TO_MENTION:
            return []
        value = self._value(worst)
        message = (
            f"The rule decided wrongly {percent(shares[worst])} of the calibration rows whose {self._action} is "
            f"{value}. The guarantee allows that. If those are the ones that matter, add --miss {value}=RATE."
        )
        details = {"action": outcomes[worst].action, "rate": shares[worst]}
        return [Finding("action-often-missed", message, "warning", details)]

    def _never_decided(self) -> tuple[list[str], list[str]]:
        """The actions with a limit on precision, and the groups, in which that limit holds only for want of cases."""
        outcomes = self._outcomes
        calls = [self._value(code) for code in self._limited(Precision) if not outcomes.by_decision[code].rows]
        return calls, [format_value(group.group) for group in outcomes.groups if group.status == "insufficient"]

    def _undecided(self) -> list[Finding]:
        calls, groups = self._never_decided()
        messages = [
            calls and f"No candidate is called {join_names(calls)}: that precision could not be guaranteed.",
            groups
            and f"Nothing is decided in {pluralize(len(groups), 'group')} ({join_names(groups)}), for too few "
            "labels or too many errors. All such candidates are measured.",
        ]
        return [
            Finding("left-undecided", message, "warning")
            for message in messages
            if isinstance(message, str) and self._outcomes.decided_fraction
        ]

    def _unread(self) -> list[Finding]:
        names, learned, found = self._candidates.names, self._calibrated.learned, []
        if texts := [names[position] for position in self._texts]:
            message = (
                f"The evidence {join_names([quoted(name) for name in texts])} is text that differs in nearly every "
                f"row, and text is only compared whole. {FEATURISE}"
            )
            found.append(Finding("unique-text", message, "warning", {"columns": texts}))
        if learned is not None and self._evidence - {*learned.positions, *self._texts}:
            message = (
                f"The rule reads {len(learned.positions):,} of the {len(self._evidence):,} evidence columns: those "
                "that told most about the action, each by itself, on the fitting rows."
            )
            found.append(Finding("columns-screened", message))
        return found
