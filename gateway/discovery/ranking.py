"""Owners' keywords first, then BM25 fused with embeddings."""

from itertools import islice

import numpy as np
from django.conf import settings

from audit import masking
from gateway import policy
from gateway.caller import Caller
from gateway.discovery import vectors, words
from gateway.discovery.found import Candidate, Found
from gateway.discovery.index import index_for

# The weight of embeddings in a score. Recall is about the same from 0.5 to 0.8.
MEANING = 0.6
# In a language that the model cannot read, it only breaks ties.
LEAST_MEANING = 0.02
# A tool that shares no word with the query needs this cosine.
RELATED = 0.2


def rank(caller: Caller, query: str, limit: int, wait: float) -> Found:
    index = index_for(caller.agent)
    granted, keywords = index.granted(caller.agent), index.keywords_in(query)
    scores = index.bm25(query, granted)
    scores /= scores.max() or 1
    eligible, cosines = scores > 0, None
    if embedder := vectors.embedder():
        embedder.wait(index, wait)
        # The model may be another company's, and a phone number says nothing of which tool is meant.
        cosines = embedder.similarities(index, masking.text(query, len(query) * 2))
    if cosines is not None:
        readable = 1 if settings.REACH_EMBEDDING_MULTILINGUAL else words.english_share(query)
        weight = max(MEANING * readable, LEAST_MEANING)
        scores = (1 - weight) * scores + weight * cosines
        eligible |= (cosines >= RELATED) & (readable > 0.5)
    named = np.zeros(len(scores), bool)
    named[list(keywords)] = True
    places = np.flatnonzero((eligible | named) & granted)
    best_first = places[np.lexsort((-scores[places], ~named[places]))]
    candidates = (
        Candidate(tool, round(float(scores[place]), 3), keywords.get(place))
        for place in best_first
        if not policy.refusal(caller, (tool := index.tools[place]).definition)
    )
    return Found(list(islice(candidates, limit)), semantic=cosines is not None)
