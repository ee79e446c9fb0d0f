"""The numerical core: rows in, a canonical problem out. It knows nothing of names or frames.

Shapes written `(..., p)` have optional leading batch axes, which broadcast. What a batch shares
(the eigenvalues, say, when only the response varies) is stored and computed once.
"""
