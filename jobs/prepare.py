#!/usr/bin/env python3
"""`mofkit prepare` as a Ray job, with the same options."""

from _launch import launch

launch("prepare")
