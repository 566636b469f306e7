"""A package as JUnit XML: a test case for each step and for the claim's own requirement."""

from xml.etree import ElementTree

from suffice._base._format import printable
from suffice.study._package import Package


def to_junit(package: Package) -> str:
    """Inconclusive counts as a failure: CI would show a skipped test as green."""
    suite = ElementTree.Element("testsuite", name=_text(package.title))
    requirements = {requirement.step: requirement for requirement in package.requirements}
    steps = {step.name: step for step in package.steps}
    for name in {**steps, **requirements}:
        step, requirement = steps.get(name), requirements.get(name)
        label = f"{name}: {requirement.require}" if requirement else name
        case = ElementTree.SubElement(suite, "testcase", classname="suffice", name=_text(label))
        if step and step.result is None:
            ElementTree.SubElement(case, "error", type=step.status, message=_text(step.error or ""))
        elif requirement and requirement.gate != "pass":
            failure = ElementTree.SubElement(case, "failure", type=requirement.gate, message=_text(requirement.reason))
            failure.text = _text(
                f"Owner: {requirement.owner or 'none'}. Notify: {', '.join(requirement.notify) or 'none'}."
            )
        if step and step.result:
            ElementTree.SubElement(case, "system-out").text = _text(step.result["verdict"])
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _text(text: str) -> str:
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
