"""The decisions of ctx_fetch alone. Nothing here opens a socket or looks up a name."""

import os

import pytest
from ctxstats.core.errors import UserError
from ctxstats.runtime.fetch import download, page_cache
from ctxstats.runtime.fetch.url_guard import UrlGuard, parse_url
from ctxstats.runtime.tools.call import refuse_if

PUBLIC = "93.184.216.34"


def admit(url, *addresses, listed=()):
    return UrlGuard(lambda _: None, listed).admit(parse_url(url), lambda _: addresses)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.169.254"),
        *("100.100.100.200", "168.63.129.16", "192.0.0.192", "198.18.0.1", "224.0.0.1"),
        *("255.255.255.255", "::", "::1", "fe80::1", "fec0::1", "fd00:ec2::254", "ff0e::1"),
        *("::ffff:127.0.0.1", "::ffff:a9fe:a9fe", "::10.0.0.1", "::ffff:0:10.0.0.1"),
        *("64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1", "2001:db8::1"),
    ],
)
def test_an_address_that_is_not_public_is_refused_spelt_out_or_behind_a_name(address):
    with pytest.raises(UserError, match="not a public address"):
        admit(f"http://[{address}]/" if ":" in address else f"http://{address}/", PUBLIC)
    with pytest.raises(UserError, match="not a public address"):
        admit("http://docs.test/", PUBLIC, address)


@pytest.mark.parametrize(
    "address", [PUBLIC, "2606:4700::1", f"64:ff9b::{PUBLIC}", f"::ffff:{PUBLIC}", "2002:808:808::"]
)
def test_a_public_address_is_admitted(address):
    assert admit("https://docs.test/", address) == (address,)


@pytest.mark.parametrize(
    "host",
    [
        *("2130706433", "0x7f000001", "0177.0.0.1", "127.1", "0x7f.1", "0", "127.1.", "127。1"),
        *("%31%32%37.0.0.1", "[fe80::1%25eth0]", "[::1", "a b", "a..b", "a:99999", "a:0", "a\\b"),
    ],
)
def test_an_ambiguous_host_is_not_a_url(host):
    with pytest.raises(UserError, match="not a valid URL"):
        parse_url(f"http://{host}/")


@pytest.mark.parametrize("url", ["file:///x", "ftp://a.test/", "a.test/x", "", "http:///x"])
def test_only_http_is_fetched(url):
    with pytest.raises(UserError, match="Only http"):
        parse_url(url)


def test_credentials_are_refused_and_not_repeated():
    with pytest.raises(UserError, match="user name or password") as refusal:
        parse_url("https://me:hunter2@docs.test/")
    assert "hunter2" not in str(refusal.value)


def test_deny_rules_see_one_spelling_before_any_look_up():
    looked_up = []
    with pytest.raises(UserError, match=r"blocked: https://xn--bcher-kva\.test/$"):
        UrlGuard(refuse_if, ()).admit(parse_url(" HTTPS://Bücher.TEST.:443#top"), looked_up.append)
    assert looked_up == []


def test_a_listing_covers_its_host_and_port_only():
    listed = ("Wiki.corp", "dev.corp:80", "[::1]:3000")
    for url in ("https://wiki.corp:8443/", "http://dev.corp/", "http://[0::1]:3000/"):
        assert admit(url, "::1", listed=listed) == ("::1",)
    for url in ("http://a.wiki.corp/", "http://dev.corp:81/", "https://dev.corp/", "http://[::1]/"):
        with pytest.raises(UserError, match="fetch_private_hosts"):
            admit(url, "::1", listed=listed)


def test_an_unknown_name_is_left_to_a_proxy_unless_it_is_local():
    assert admit("http://docs.test/") == ()
    for host in ("intranet", "app.localhost", "db.internal"):
        with pytest.raises(UserError, match="not a public name"):
            admit(f"http://{host}/")


@pytest.mark.parametrize(
    ("exceptions", "url", "direct"),
    [
        ("corp.test", "https://wiki.corp.test", True),
        ("corp.test", "https://notcorp.test", False),
        ("x, .corp.test", "https://corp.test", True),
        ("corp.test:443", "https://corp.test", True),
        ("corp.test:8443", "https://corp.test", False),
        ("10.0.0.0/8", "https://10.1.2.3", True),
        ("10.0.0.0/8,::1", "https://[::1]", True),
        ("10.0.0.0/8", "https://11.1.2.3", False),
        ("*", "https://docs.test", True),
    ],
)
def test_no_proxy(monkeypatch, exceptions, url, direct):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": exceptions})
        proxy = download.proxy_for(parse_url(url))
    assert (proxy is None) == direct


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, 900),
        ({"cache-control": 'public, Max-Age="60"', "expires": "0"}, 60),
        ({"cache-control": "max-age=60", "age": "45"}, 15),
        ({"cache-control": "max-age=" + "9" * 5000}, 86_400),
        ({"cache-control": "max-age=soon"}, 0),
        ({"cache-control": "max-age=60, no-cache"}, 0),
        ({"expires": "-1"}, 0),
        ({"expires": "Thu, 01 Jan 1970 00:02:00 GMT"}, 20),
        ({"expires": "Mon, 01 Jan 2001 00:05:00 GMT", "date": "Mon Jan  1 00:00:00 2001"}, 300),
    ],
)
def test_lifetimes(headers, seconds):
    assert page_cache._seconds_left(headers, now=100) == seconds
