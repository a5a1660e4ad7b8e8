from streamparse import Grouping, Topology
from words import Count, Sentences, Split


class WordCount(Topology):
    sentences = Sentences.spec()
    split = Split.spec(inputs=[sentences], par=2)
    count = Count.spec(inputs={split: Grouping.fields("word")}, par=2)
