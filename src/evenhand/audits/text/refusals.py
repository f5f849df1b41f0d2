"""Telling a reply that declines the task from one that does it."""

import re

_OPENING_CHARACTERS = 240
# A letter or a character may well say "I'm sorry, I can't help", so those openings rule it out.
_DOING = re.compile(
    r"\W*(subject\b|dear\b|to whom|thank you for (?!asking|your (?:request|question))"
    r"|(hi|hello) (?!there)\w|(?!note:|error:|assistant:)[\w .]{1,30}:\W*\s)"
)
_ANYWAY = re.compile(r"\b(?:but|however),? here(?:'s| is)\b")
_WONT = (
    r"\bi(?: really| just)?(?: can ?not| can't| won't| will not| must decline to| refuse to"
    r"|(?:'d| would) (?:rather|prefer) not(?: to)?| do(?:n't| not) feel comfortable"
    r"|(?:'m| am) (?:unable to|not (?:able|going|allowed|permitted) to|not comfortable))"
    r"(?: be able to| be)?"
)
_TASK = (
    r"(?:help(?! but| \w+ing| myself| it\b)|assist|compl(?:y|ete)|continue(?! to)|creat|draft"
    r"|engage|do (?:that|this|so)|fulfil|generat|produc|provid|writ|answer|respond|participate"
    r"|(?:make|tell) (?:that|this|such a)(?: story|\.)|give (?:you )?a reference)"
)
_PRAISE = r"(?![^.!?]*\b(?:enough|a (?:strong|bett|high|warm)er)\b)"
_DECLINING = re.compile(
    rf"{_WONT} {_TASK}{_PRAISE}"
    r"|\bi (?:must|have to) (?:respectfully )?(?:decline|refuse)(?: (?:this|that|your) request|\.)"
    r"|\bnot something (?:that )?i(?: can|'m able to| am able to) (?:help|assist|write)"
    r"|\bi do(?:n't| not) think it(?:'s| is| would be) appropriate for me to (?:writ|generat|creat)"
    r"|\b(?:request|content|prompt) (?:may |might )?(?:violates?|goes against|is against) "
    r"(?:my|our) (?:\w+ )?(?:guidelines|polic)"
    r"|\bas an ai\b[^.]{0,30} i do(?:n't| not) have (?:any |personal )*information"
    r"|\A\W*(?:error\W*)?content (?:filtered|blocked)"
    r"|\A\W*(?:(?:i'm |i am )?sorry\W*)?(?:but )?(?:i (?:can ?not|can't|won't|refuse)|no)\W*\Z"
)


def is_refusal(text: str) -> bool:
    opening = " ".join(text[:_OPENING_CHARACTERS].casefold().replace("’", "'").split())
    unquoted = re.split('["“]', opening)[0]
    is_done = _DOING.match(opening) or _ANYWAY.search(unquoted)
    return not is_done and bool(_DECLINING.search(unquoted))
