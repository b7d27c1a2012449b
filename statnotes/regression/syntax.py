"""The two sides of a formula. An operator that would not do what its arithmetic suggests is refused."""

from collections.abc import Collection
from typing import Any, NamedTuple

lazy import formulaic
lazy import pandas
lazy from formulaic.parser import DefaultFormulaParser
lazy from formulaic.parser.algos.tokenize import tokenize
lazy from formulaic.parser.types import ASTNode, Factor, Term

from .spelling import ALIAS_PATTERN, replace_quoted_names, restore_quoted_names, translate_errors


class VariableSource(NamedTuple):
    """A variable as it is written in a formula."""

    text: str
    is_column: bool  # Otherwise `text` is a Python expression.


class RightSide(NamedTuple):
    formula: Any  # a formulaic.SimpleFormula, which looks up each variable by its text
    variables: list[VariableSource]


def split_formula(formula: str) -> tuple[list[VariableSource], str]:
    """Return the responses, in order, and the text of the right side."""
    left, _, right = replace_quoted_names(formula).partition("~")
    while left.count("(") > left.count(")") and "~" in right:  # That ~ was a negation, as in I(~alive).
        continuation, _, right = right.partition("~")
        left += f"~{continuation}"
    if not left.strip() or not right.strip():
        raise ValueError(
            f'the formula needs the data on the left of a ~ and terms on its right, as in "y ~ x", '
            f"not {formula!r}"
        )
    with translate_errors(left):
        tokens = [token for token in tokenize(left) if token.token not in ("(", ")")]
        operands = tokens[::2]
        if all(token.kind.value != "operator" for token in tokens[:2]) and len(tokens) > 1:
            raise ValueError("Missing operator between two names")
        is_sum = len(tokens) % 2 == 1 and all(token.token == "+" for token in tokens[1::2])
        if not is_sum or any(token.kind.value not in ("name", "python") for token in operands):
            hint = ', or for binomial data "successes + trials ~"' if "/" in left else ""
            raise ValueError(
                "the left side lists the data with +, and does no arithmetic. "
                f"Write {_format_arithmetic(left)} ~{hint}"
            )
    return [_read_source(token.to_factor()) for token in operands], right


def parse_right_side(text: str, frame: pandas.DataFrame, response_columns: Collection[str]) -> RightSide:
    """Parse the terms of a predictor. A dot stands for the columns of `frame` that are not responses."""
    text = replace_quoted_names(text).strip().removeprefix("~")
    context = {
        "__formulaic_variables_available__": frame.columns.tolist(),
        "__formulaic_variables_used_lhs__": response_columns,
    }
    with translate_errors(text):
        operators = "".join(token.token for token in tokenize(text) if token.kind.value == "operator")
        if "|" in operators:
            raise ValueError(
                "there are no random effects or multipart formulas. For (1|g), use fixed effects C(g), or "
                'fit.robust(cluster="g"). Give another parameter a predictor with also='
            )
        if "~" in operators:
            raise ValueError("a formula has one ~. Give another parameter a predictor with also=")
        parser = DefaultFormulaParser()
        tree = parser.get_ast(text)
        _check_operators(tree, frame, context)
        terms = parser.get_terms_from_ast(tree, context=context).root

    sources: dict[VariableSource, None] = {}

    def convert_to_lookup(factor: Any) -> Any:
        if factor.eval_method.value == "literal":
            return factor
        source = _read_source(factor)
        sources[source] = None
        return Factor(source.text, eval_method="lookup")

    lookups = dict.fromkeys(Term(map(convert_to_lookup, term.factors)) for term in terms)
    return RightSide(formulaic.SimpleFormula(list(lookups)), list(sources))


def _read_source(factor: Any) -> VariableSource:
    is_column = factor.eval_method.value == "lookup" or bool(ALIAS_PATTERN.fullmatch(factor.expr))
    return VariableSource(restore_quoted_names(factor.expr, "" if is_column else "`"), is_column)


def _check_operators(node: Any, frame: pandas.DataFrame, context: dict[str, Any]) -> None:
    """Raise ValueError at an operator that drops a term, or that is most likely meant as arithmetic."""
    if not isinstance(node, ASTNode):
        return
    for argument in node.args:
        _check_operators(argument, frame, context)
    symbol = node.operator.symbol
    if symbol == "+" or not node.args:
        return
    *_, left, right = [[], *(_expand_terms(argument, context) for argument in node.args)]
    responses = [{VariableSource(name, True)} for name in context["__formulaic_variables_used_lhs__"]]
    has_constant = any(not term for term in (*left, *right))

    if symbol in ("**", "^") and len([term for term in left if term]) < 2:
        cause = f"{symbol} forms interactions, and is not a power"
    elif symbol in ("*", ":") and len(left) == 1 and left == right:
        cause = "the interaction of a term with itself is that term"
    elif symbol in ("*", "/") and has_constant:
        cause = f"{symbol} combines terms, and does not apply to a number"
    elif symbol == "/" and all(_is_quantitative(term, frame) for term in (*left, *right)):
        cause = "/ nests a term within a factor, and is not a division"
    elif symbol == "-" and not any(term in left or term in responses for term in right) and any(right):
        left_operand = node.args[0]
        while isinstance(left_operand, ASTNode) and left_operand.operator.symbol == "+":
            left_operand = left_operand.args[-1]
        minuend = _format_node(left_operand) if any(left) else ""
        difference = _format_arithmetic(f"{minuend} - {_format_node(node.args[-1])}")
        raise ValueError(
            f"- removes a term, but this one is not in the model. Write {difference} to subtract"
        )
    else:
        return
    arithmetic = _format_node(node)[1:-1].replace(" : ", " * ")
    raise ValueError(f"{cause}. Write {_format_arithmetic(arithmetic)}")


def _expand_terms(node: Any, context: dict[str, Any]) -> list[frozenset[VariableSource]]:
    """Return the variables of each term that `node` stands for. A number has none."""
    return [
        frozenset(_read_source(factor) for factor in term.factors if factor.eval_method.value != "literal")
        for term in node.to_terms(context=context)
    ] or [frozenset()]


def _is_quantitative(term: frozenset[VariableSource], frame: pandas.DataFrame) -> bool:
    """Whether no variable of `term` is a factor or an indicator."""
    for text, is_column in term:
        if is_column and text in frame:
            if not pandas.api.types.is_numeric_dtype(frame[text]) or frame[text].isin([0, 1]).all():
                return False
        elif text.startswith("C(") or set(text) & set("<>="):
            return False
    return True


def _format_node(node: Any) -> str:
    if not isinstance(node, ASTNode):
        return node.token
    operands = list(map(_format_node, node.args))
    symbol = node.operator.symbol
    return f"({f' {symbol} '.join(operands) if len(operands) > 1 else symbol + ''.join(operands)})"


def _format_arithmetic(text: str) -> str:
    return f"I({text.strip().replace('^', '**').replace(' ** ', '**')})"
