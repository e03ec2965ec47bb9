#!/usr/bin/env python3
"""`mofkit suggest` as a Ray job, with the same options."""

from _launch import launch

launch("suggest")
