"""The web app of `ctx-stats ui`: pages rendered from the query layer, on loopback only.

A view is a function from a `Visit` to HTML, listed in `app.py`. Its template extends `frame.html`,
and may name a module of its own in the block `scripts`. `static/app.js` acts on these attributes:

    data-load="address"     fill the element from that address, after the page is drawn
    data-every="seconds"    and again so often
    data-stream="address"   keep it equal to the HTML that a stream of `app.py` yields
    data-updates="id"       on a form: refill that element from `data-from` as the form changes
    data-row                a link that j and k step through
    data-copy               a button that copies the code before it

Addresses are relative to a `<base>` that holds the secret. `access.py` checks every request.
"""
