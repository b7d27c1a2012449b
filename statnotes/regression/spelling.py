"""Quoted names in a formula, and the spelling here of what R writes differently."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# A string literal, or else a name in backticks.
QUOTED_PATTERN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`([^`]*)`""")
ALIAS_PATTERN = re.compile(r"_quoted_([0-9a-f]*)_")

# Advice for a formula that has failed, by a pattern in its text.
HINTS = frozendict(
    {
        r"\b(factor|ordered|as\.character)\(": "Write a factor as C(x).",
        r"\brelevel\(|\bref\s*=": "Choose the reference level with C(x, Treatment('b')).",
        r"\bcbind\(": 'List the data with +: for a binomial, "successes + trials ~ x".',
        r"\bSurv\(": 'List the data with +, as in "time + event ~ x", for a log-density that takes both.',
        r"\bns\(": "Write a natural spline as cr(x, df=4, constraints='center').",
        r"\b(s|te|lo)\(": "There are no penalized smooths; a regression spline is bs(x, df=4).",
        r"\b(Error|strata|frailty)\(": "There are no strata or random effects; C(g) gives fixed effects.",
        r"\bcluster\(": 'Use fit.robust(cluster="name") for clustered rows.',
        r"\bifelse\(": "Write ifelse as np.where(condition, a, b).",
        r"(?<![\w.])cut\(": "Write bins as pd.cut(x, [0, 10, 20]), after import pandas as pd.",
        r"\bas\.(numeric|integer)\(": "Write a conversion as I(x.astype(float)).",
        r"(?<![\w.])p?(max|min)\([^()]*,": "Write np.maximum(x, 0) or np.minimum(x, 0).",
        r"(?<![\w.])(sqrt|sin|cos|tan|log1p|floor|mean|median)\(": r"Write np.\1(x).",
        r"(?<![\w.])sd\(": "Write x.std().",
        r"(?<![\w.])c\(": "Write a vector as [1, 2].",
        r"(?<![\w.])log\([^()]*,": "Write log2(x), log10(x) or I(log(x) / log(base)).",
        r"\b(TRUE|FALSE)\b|=\s*[TF]\b": "Write True and False.",
        r"%in%": "Write a membership test as I(x.isin(['a', 'b'])).",
        r"%%|%/%": "Write %% as %, and %/% as //, inside I(...).",
        r"&&|\w\(.*\|\||!(?!=)|\b(and|or|not)\b": "Use &, | and ~, as in I((x > 0) & ~(z > 0)).",
        r"\w\$\w": "Name a column without its table: x, not d$x.",
        r"^[^(]*(?:[<>]|[=!]=)": "Put a comparison inside I(...), as in I(x > 0).",
        r"^[^(]*(\*\*|\^)\s*-": "Write a power as I(x**-1).",
    }
)


def replace_quoted_names(text: str) -> str:
    """Replace each name in backticks with an identifier that encodes it.

    formulaic's own aliases can coincide, as for `CD4+` and `CD4-`, and then share the state of a transform.
    """
    return QUOTED_PATTERN.sub(lambda match: match[0] if match[1] is None else make_alias(match[1]), text)


def make_alias(name: str) -> str:
    return f"_quoted_{name.encode().hex()}_"


def restore_quoted_names(text: str, quote: str = "`") -> str:
    """Invert `replace_quoted_names`."""
    return ALIAS_PATTERN.sub(lambda match: quote + bytes.fromhex(match[1]).decode() + quote, text)


def find_hints(text: str) -> str:
    """Return the sentences of `HINTS` that apply to `text`, each after a space."""
    code = QUOTED_PATTERN.sub("_", text)
    return "".join(f" {match.expand(hint)}" for key, hint in HINTS.items() if (match := re.search(key, code)))


@contextmanager
def translate_errors(text: str) -> Iterator[None]:
    """Raise any error in parsing or evaluating `text` as a ValueError that names it, with any hints."""
    try:
        with np.errstate(all="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:  # An expression can call any function.
        cause = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n")[0]
        hints = find_hints(restore_quoted_names(text))
        if not hints and cause.startswith("Missing operator"):
            hints = " Put a name with spaces in `backticks`."
        message = f"cannot use {text.strip()}: {cause.rstrip('.') or type(error).__name__}.{hints}"
        raise ValueError(restore_quoted_names(message)) from error
