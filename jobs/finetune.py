#!/usr/bin/env python3
"""`mofkit finetune` as a Ray job, with the same options."""

from _launch import launch

launch("finetune")
