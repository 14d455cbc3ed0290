"""Numbers and results as text for labels."""

from recon import Change, Volume


def format_number(value: float) -> str:
    """Format `value` with three significant digits, or more where that avoids an exponent."""
    return f"{value:.0f}" if 99.5 <= abs(value) < 1e6 else f"{value:#.3g}"


def format_findings(result: Volume | Change) -> str:
    """Return the fit, the findings and any fitted tissue values of `result`, as sentences."""
    sentences = [result.summary]
    if isinstance(result, Volume):
        tissues = result.tissues.items()
        sentences.append(
            "; ".join(f"{name} {m.permittivity:.1f}, {m.conductivity:.2f} S/m" for name, m in tissues)
        )
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)
