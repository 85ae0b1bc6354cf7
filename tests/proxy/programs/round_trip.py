"""round_trip.py LIBRARY FILE_URL DIGEST_URL: downloads a file, posts it, and prints the answer."""

import ssl
import sys
from urllib.request import urlopen

import requests


def with_requests(file_url, digest_url):
    with requests.Session() as session:
        return session.post(digest_url, session.get(file_url).iter_content(50_000)).text


def with_urllib(file_url, digest_url):
    context = ssl.create_default_context()
    # These are the defaults from Python 3.13.
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    data = urlopen(file_url, context=context).read()
    return urlopen(digest_url, data, context=context).read().decode()


print({"requests": with_requests, "urllib": with_urllib}[sys.argv[1]](*sys.argv[2:]))
