#!/usr/bin/env python3
"""`mofkit explain` as a Ray job, with the same options."""

from _launch import launch

launch("explain")
