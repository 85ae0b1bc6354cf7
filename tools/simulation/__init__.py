"""A seeded simulation of evaluations, healthy and not, that measures detection.

It only writes capture files for `sallyport replay`, and opens no socket.

`world` has the names and policies, `wire` a sandbox's packets and `clients` real programs' habits.
`healthy`, `denied`, `evasive` and `patterns` are the `kinds`. `cast` draws a seed's evaluations,
`trial` puts them through the program, `score` judges the result and `table` prints it.
"""

import sys

from host.paths import ROOT

sys.path.append(str(ROOT / "tests"))  # for the packet builders in `support`
