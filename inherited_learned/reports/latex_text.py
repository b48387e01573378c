"""Any text as ASCII that pdflatex sets with no further package, and in which nothing is a command."""

import re
import unicodedata

_TEXT = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after the end of a row, they would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "–": "--{}",
    "—": "---{}",
    "‘": "`{}",
    "’": "'{}",
    "“": "``{}",
    "”": "''{}",
}
_COMMANDS = {
    **{"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "ı": "i"},
    **{"…": "dots", "§": "S", "†": "dag", "‡": "ddag", "£": "pounds", "€": "texteuro", "‰": "textperthousand"},
    **{"¡": "textexclamdown", "¿": "textquestiondown", "½": "textonehalf", "©": "copyright"},
}
# LaTeX's default font encoding lacks these.
_IN_T1 = {"ð": "dh", "Ð": "DH", "þ": "th", "Þ": "TH", "đ": "dj", "Đ": "DJ", "«": "guillemotleft", "»": "guillemotright"}
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega"
)
_GREEK_CAPITALS = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P Sigma T Upsilon Phi X Psi Omega"
_MATH = {
    **{"−": "-", "±": r"\pm", "×": r"\times", "÷": r"\div", "·": r"\cdot", "•": r"\bullet", "°": r"^\circ"},
    **{"≈": r"\approx", "≠": r"\neq", "≤": r"\leq", "≥": r"\geq", "∼": r"\sim", "∝": r"\propto", "∈": r"\in"},
    **{"→": r"\rightarrow", "←": r"\leftarrow", "↔": r"\leftrightarrow", "↑": r"\uparrow", "↓": r"\downarrow"},
    **{"∞": r"\infty", "√": r"\surd", "∂": r"\partial", "∇": r"\nabla", "∆": r"\Delta", "′": "'", "ℓ": r"\ell"},
    **{"µ": r"\mu", "ϵ": r"\epsilon", "ϕ": r"\phi", "ϑ": r"\vartheta"},
    **{sign: f"^{plain}" for sign, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "0123456789+-n", strict=True)},
    **{sign: f"_{plain}" for sign, plain in zip("₀₁₂₃₄₅₆₇₈₉₊₋ₜᵢ", "0123456789+-ti", strict=True)},
}
for _letter, _name in zip("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK.split(), strict=True):
    _MATH[_letter] = _name if len(_name) == 1 else f"\\{_name}"
for _letter, _name in zip("ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ", _GREEK_CAPITALS.split(), strict=True):
    _MATH[_letter] = rf"\mathrm{{{_name}}}" if len(_name) == 1 else f"\\{_name}"
# By combining character: the accent in text, and in mathematics.
_ABOVE = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", ""),
    "\u030c": ("v", "check"),
}
_BELOW = {"\u0323": r"\d", "\u0326": r"\textcommabelow", "\u0327": r"\c", "\u0328": r"\UseTextAccent{T1}{\k}"}
_CHARACTER = re.compile(r".[\u0300-\u036f]*", re.DOTALL)  # with its accents
_LIGATURES = ("--", "''", ",,")
_LONGEST_WORD = 32


def printable(text: str) -> str:
    """On one line, and with its code, as in [U+4E2D], for each character that pdflatex has no glyph for."""
    parts = []
    for character in _CHARACTER.findall(unicodedata.normalize("NFC", text)):
        if character.isspace():
            parts.append(" ")
        elif _glyph(character) is None:
            parts += [f"[U+{ord(sign):04X}]" for sign in character]
        else:
            parts.append(character)
    return "".join(parts)


def escaped(text: str) -> str:
    """LaTeX that shows the text as it is."""
    parts, previous = [], ""
    for character in _CHARACTER.findall(printable(text)):
        if previous + character in _LIGATURES:
            parts.append("{}")
        parts.append(_glyph(character) or "")
        previous = character
    return "".join(parts)


def paragraph(text: str) -> str:
    """As `escaped`, but a line may end within a word that could be wider than a column, such as a path."""
    words = []
    for word in printable(text).split(" "):
        characters = _CHARACTER.findall(word)
        step = _LONGEST_WORD if len(characters) <= _LONGEST_WORD else _LONGEST_WORD // 4
        pieces = ["".join(characters[start : start + step]) for start in range(0, len(characters), step)]
        words.append(r"\hspace{0pt}".join(map(escaped, pieces)))
    return " ".join(words)


def _glyph(character: str) -> str | None:
    if character in _TEXT:
        return _TEXT[character]
    if character in _MATH:
        return f"${_MATH[character]}$"
    if character in _COMMANDS:
        return f"\\{_COMMANDS[character]}{{}}"
    if character in _IN_T1:
        return f"\\UseTextSymbol{{T1}}{{\\{_IN_T1[character]}}}"
    if character.isascii():
        return character if character.isprintable() else None
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if not letter.isalpha() or not accents:
        return None
    if letter.isascii():
        return _accented(letter, accents)
    if letter in _MATH and len(accents) == 1 and accents[0] in _ABOVE and _ABOVE[accents[0]][1]:
        return f"$\\{_ABOVE[accents[0]][1]}{{{_MATH[letter]}}}$"
    return None


def _accented(letter: str, accents: list[str]) -> str | None:
    """TeX can put one accent above a letter, and one below."""
    above = [_ABOVE[accent][0] for accent in accents if accent in _ABOVE]
    below = [_BELOW[accent] for accent in accents if accent in _BELOW]
    if len(above) > 1 or len(below) > 1 or len(above) + len(below) < len(accents):
        return None
    if above:
        dotless = f"\\{letter}" if letter in "ij" else letter
        letter = f"\\{above[0]}{{{dotless}}}"
    if below:
        letter = f"{below[0]}{{{letter}}}"
    return letter
