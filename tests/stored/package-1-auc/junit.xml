<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="Evidence package" tests="2" failures="1" errors="0">
    <testcase classname="suffice" name="power">
      <system-out>A gap of 10 points needs 385 items (408 by the exact test) for 80% power.</system-out>
    </testcase>
    <testcase classname="suffice" name="(claim): score &gt; 0.5">
      <failure type="inconclusive" message="Required score &gt; 0.5. Found: score is 0.94, with nothing to show how sure that is. Intervals hold together at 95% confidence.">Owner: none. Notify: none.</failure>
    </testcase>
  </testsuite>
</testsuites>
