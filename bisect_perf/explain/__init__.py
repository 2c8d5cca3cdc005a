"""Why a culprit is slow: profiles and what its diff touches."""
