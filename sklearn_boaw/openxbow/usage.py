"""The text of ``openxbow -h``."""

USAGE = """\
usage: openxbow -i INPUT [FLAGS]

Turn frames of features, or text, into bags of words, as openXBOW 1.3.1 does.
JVM options and -jar PATH are ignored, so 'openxbow' can take the place of 'java'.

  Learn:  openxbow -i train.csv -standardizeInput -size 500 -a 10 -log -B codebook -o train.arff
  Apply:  openxbow -i test.csv -b codebook -o test.arff

A value shown as N,... has one item for each numeric group; the last item repeats.
Flags marked * are decided by the codebook file when -b is given.

Input
  -i PATH               CSV or ARFF file: a name, then features, one frame a row
  -attributes ROLES     one role for each column, such as nt1[65]2[65]c: n name, t time,
                        c label, r ignored, 0 text, 1 to 9 numeric group; [k] repeats
  -attributesAlt ROLES  the same with m for numeric columns, then the groups that they
                        form, such as ntm[6]_[1-3][6+4]
  -l PATH               label file: name;label or, with -t, name;time;label
  -t WIDTH HOP          one bag for each window, in seconds, instead of for each name
* -e COLUMN LEAST       leave out frames whose value in COLUMN (from 1) is below LEAST
* -standardizeInput     scale features by their mean and deviation
* -normalizeInput       scale features by their minimum and range

Codebook
  -b PATH               load the codebook instead of learning one
  -B PATH               save the codebook
* -size N,...           number of words (500)
* -c METHOD,...         random++ (default), random, kmeans, kmeans++, kmeansnorm,
                        kmeans++norm, em, em++, em-kmeans, em-kmeans++, pdf, generic
* -seed N               seed of the random choices (10)
* -numTrain N,...       learn from this many random frames (0: all)
* -supervised           learn an equal share of the words from each class
* -reduce R,...         merge words whose correlation is above R
* -gen X,...            magnitude of the words of -c generic (1.0)

Assignment
* -a N,...              nearest words to count for each frame (1)
* -gaussian SIGMA,...   weigh each count by a Gaussian of the distance
* -off DISTANCE,...     do not count words further away than this
* -gmm MODE,...         with -c em..., add posteriors: 1 equal priors, 2 learnt priors
* -unigram N,...        count the N most frequent words instead,
* -bigram N,...         pairs of consecutive words,
* -trigram N,...        and triples

Text
* -stopChar CHARACTERS  characters to delete (.,;:()?!*)
* -nGram N              count sequences of up to N words (1)
* -nCharGram N          count sequences of N characters instead of words
* -minTermFreq N        keep terms that occur at least N times (1)
* -maxTermFreq N        keep terms that occur at most N times (0: no limit)

Weighting, in this order
* -log                  log10(count + 1)
* -idf                  multiply by the inverse document frequency
  -norm MODE            multiply by the number of words, and divide by 1 the number of
                        frames, 2 the bag's sum, 3 its length. Not stored: repeat with -b
* -standardizeOutput    scale each word by its mean and deviation
* -normalizeOutput      scale each word by its minimum and range

Output
  -o PATH,...           bags, as .csv, .arff or .libsvm; of several CSV or LibSVM
                        files, each gets the label in its position
  -writeName            begin each row with the name
  -writeTimeStamp       and the window's centre
  -csvHeader            name the columns of a CSV file
  -csvSep TEXT          separator of a CSV file (;)
  -noLabels             write no labels
  -arffLabels A,B,...   the classes to declare in an ARFF file
  -append               add rows to the files of -o
  -oi PATH              each frame's word indices, nearest first
  -svmModel PATH        score the bags with a LIBLINEAR model (L2R_LR_DUAL)
  -oJson PATH           where the scores go (the model's name with .json)
  -h                    show this text
"""
