"""Which mice Rosenberg, Zhang, Perona and Meister (2021, eLife 10:e66175) recorded, and their files' hashes."""

from typing import NamedTuple

REPOSITORY = "markusmeister/Rosenberg-2021-Repository"
COMMIT = "9bac88c85a79be683d7a78ca02fdd929b200899b"
FOLDER = "outdata - tf files only"


class Mouse(NamedTuple):
    """A published mouse's cohort, and the hashes by which its data are checked."""

    cohort: str
    file_sha1: str  # of the `-tf` file, as a git blob
    nodes_sha256: str  # of its non-empty bouts: one byte a node, and the byte 127 after each bout


MICE = {
    "B1": Mouse(
        "restricted",
        "04cc14ce4593cdff4bd940830c8d16d7849d3996",
        "4971b2dfc17e5888e866c3697245e34f439a1f25b85e2d08f57c0819bf27e59d",
    ),
    "B2": Mouse(
        "restricted",
        "b43a0e17a85b141f40dabd4c12d448914cb3282d",
        "27835d66ed3740c5f6aeec685654542c6548fcb0b2f1dd5fd7f05ead2d1f382b",
    ),
    "B3": Mouse(
        "restricted",
        "7469d897931a08b7775a8fa735d0c179d5114e60",
        "34e5551ae2805e4a4e061d8ae2226048e781271337be938f1154a3f0c775604f",
    ),
    "B4": Mouse(
        "restricted",
        "73a7234232a803a67208e79cf13363700d42d22e",
        "c510b3273bf855b5cb1ab49a4f10f83605ea87c9d5ea8e4d6ae35c6d6aca6607",
    ),
    "C1": Mouse(
        "restricted",
        "91411cff200f9292ad8bd421ac19335e2c28020c",
        "e6fc9b3880e8de78b25d3227051fd8a92fab4d798f0070ce1f52b154f35d3cc1",
    ),
    "C3": Mouse(
        "restricted",
        "cfb6ac25b33b29129be66ee4fd915612bf371aab",
        "408eef9db8c4182be674df7510bff20735fc2c56b4c830ca212d410513812109",
    ),
    "C6": Mouse(
        "restricted",
        "0ee83531b18fe0b9fac0c4d971e1e707fb6c2793",
        "0a45d66362fc9a304825624847b9aaaaa6e2edd322799517a3da59b650888187",
    ),
    "C7": Mouse(
        "restricted",
        "a1c817286a38b992cef936385e2bf9ed0f5cdf8d",
        "3390176bde13641711bb7488d239cf348efcb8f7581c67d77e05cbdd2cb63e2d",
    ),
    "C8": Mouse(
        "restricted",
        "57e001c6e66769089786c13e4b5fc3eadb87d40f",
        "34bdb95a0deb6e83e0b8370ee4ee4dd9c1c66dc3e2ea747cff848e1dac0186ec",
    ),
    "C9": Mouse(
        "restricted",
        "a96e5167d01a8e5957955f12f75e7d93636e828b",
        "1200a5defa4ee191f0b20b57bca13a1a505616deb3e926d0e6ad7f364f471acf",
    ),
    "B5": Mouse(
        "unrestricted",
        "8d39b09c3b768fd7482ee00615f9868192f021a5",
        "e1ba5548c7039dd0c441938ebf32fc3643ff139c4d1b2a3818ac3be8e6a759b0",
    ),
    "B6": Mouse(
        "unrestricted",
        "93433f62343454413ef27985b7b674bfd44559e0",
        "1a567e1e16e7c91b5e0878980d42ae5ca4c538399d93d63bdbe60de124d6e1d7",
    ),
    "B7": Mouse(
        "unrestricted",
        "bf5cd9856fdeaf79a7601152c7d48084946d94bc",
        "7102f38b4d081f79847c39790a5b16c9bc5d05c76dea5e91d33215ab540f43f9",
    ),
    "D3": Mouse(
        "unrestricted",
        "c26bb61625f996663246a73e4b4df59108de71b4",
        "8ceb4ff6dbc746db2baff515da043c7359166a8b058533765995a9961dba9e93",
    ),
    "D4": Mouse(
        "unrestricted",
        "9aca4aa0cc9416fe9da1f9b9bba285ea26976967",
        "5190fcfc93b976f3114c64c2f436c10322e374d95341b19102b6ea997cdc19a9",
    ),
    "D5": Mouse(
        "unrestricted",
        "aca4dbb04d30a1c4f3f23901ddb98ca63ce1ef00",
        "f48ce2bf1cabcb6f5f26c88580c67e85bf8d4bc65c4f8f2854b60689fb35fcfe",
    ),
    "D6": Mouse(
        "unrestricted",
        "2a34ae76676d7d37a1ac3a6d068386788a3e0718",
        "67c6042a4f5185d9cfa84620728ee614d01a29d72659ec3e533f8a052964ea94",
    ),
    "D7": Mouse(
        "unrestricted",
        "c37401247fc0798c17d3ab86578e868b4b6a6a85",
        "ad77148c95e847e5615302e5441c933e92930e3f706de35c53e7412877514c5a",
    ),
    "D8": Mouse(
        "unrestricted",
        "0f53f7b5a839e2066447fe4cebe78922095d69e6",
        "f05c94d66543fd98123381701a3e844a41e8842807f94af6e002ab04b3c9462b",
    ),
    "D9": Mouse(
        "unrestricted",
        "8e5756fbcd16f6277641006852b8e255f7c4a2a1",
        "34b1e7af0164d04eaeb6c536860055cbdd0ea3bb081d69555545d0f86f15f8f3",
    ),
}
