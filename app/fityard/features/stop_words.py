"""Words too common to tell one topic from another."""

from collections.abc import Iterable
from string import ascii_lowercase

from fityard.features.tokens import Tokenizer, fold

# Tokens end at an apostrophe, so "didn't" is here as "didn" and "t".
_ENGLISH = """
    an the this that these those each every either neither some any all both few many much more
    most less least other others another such same own several enough no none nor not only
    me my mine myself we us our ours ourselves you your yours yourself yourselves he him his
    himself she her hers herself it its itself they them their theirs themselves one
    who whom whose which what whoever whatever when whenever where wherever why how whether
    anybody anyone anything everybody everyone everything nobody nothing somebody someone something
    am is are was were be been being have has had having do does did doing done
    can cannot could may might must shall should will would ought get gets got say says said
    ll re ve ain aren couldn didn doesn don hadn hasn haven isn mustn shouldn wasn weren wouldn
    about above across after against along among around as at before behind below beside besides
    between beyond by despite down during except for from in inside into near of off on onto out
    outside over per since than through throughout till to toward towards under until up upon via
    with within without and or but if because although though unless while whereas so yet
    however therefore thus hence then also too very just quite rather almost even ever never
    always often sometimes again already still now here there else once perhaps indeed etc
"""
ENGLISH = frozenset([*_ENGLISH.split(), *ascii_lowercase])


def stop_words_of(choice: bool | Iterable[str] | None, tokenizer: Tokenizer) -> frozenset[str]:
    """Return the folded words to drop. A listed word also stands for the tokens that it gives."""
    if choice is None or isinstance(choice, bool):
        return ENGLISH if choice else frozenset()
    return frozenset(form for word in choice for form in (fold(word), *tokenizer(word)))
