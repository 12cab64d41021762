"""Language codes as hreflang and Google News accept them."""

import re
from functools import lru_cache

# ISO 639-1.
_LANGUAGES = """
aa ab ae af ak am an ar as av ay az ba be bg bh bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de
dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id
ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu
lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu
rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr
ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""
# ISO 3166-1 alpha-2, and XK, which Kosovo uses.
_REGIONS = """
AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT
BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH
ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT
HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS
LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI
NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG
SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG
UM US UY UZ VA VC VE VG VI VN VU WF WS XK YE YT ZA ZM ZW
"""
_TAG = re.compile(r"([a-z]{2})(?:-([a-z]{4}))?(?:-([a-z]{2}))?")


@lru_cache(maxsize=1024)
def hreflang(text: str) -> str | None:
    """The usual spelling of a code, or None if Google would not understand it."""
    tag = text.strip().lower().replace("_", "-")
    if tag == "x-default":
        return tag
    match = _TAG.fullmatch(tag)
    if match is None:
        return None
    language, script, region = match.groups("")
    if language not in _LANGUAGES.split() or (region and region.upper() not in _REGIONS.split()):
        return None
    return "-".join(filter(None, (language, script.title(), region.upper())))


def news_language(text: str) -> str | None:
    """News takes no region, except for Chinese."""
    language, *rest = text.strip().lower().replace("_", "-").split("-")
    if language == "zh" and rest:
        return "zh-tw" if rest[0] in ("tw", "hk", "mo", "hant") else "zh-cn"
    return language if re.fullmatch(r"[a-z]{3}", language) or hreflang(language) else None
