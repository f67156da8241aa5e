/* What the likelihoods of classes share. */
#ifndef PIRLS_CLASSES_H
#define PIRLS_CLASSES_H

#define IS_CLASS                                                                                   \
    {                                                                                              \
        "y >= 0 && y < classes && y == floor(y)", "the response is not one of the classes",        \
            "number the classes from 0"                                                            \
    }

#endif
